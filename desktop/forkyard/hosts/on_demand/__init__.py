"""A container or a Pod for each fork, made when it is needed. Start at machine.py."""
