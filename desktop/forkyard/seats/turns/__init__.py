"""Delivers a seat's prompts and records what its agent does. Start at driver.py.

State is in three places: context.py has what is fixed, poller.py what is read from the ledger,
and turn.py what belongs to one turn. rules.py decides the driver's next step.
"""
