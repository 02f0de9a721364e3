"""This machine, with most of its files and its network out of reach. Start at host.py."""
