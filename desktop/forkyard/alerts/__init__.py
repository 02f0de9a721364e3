"""Tells the user what needs them. Start at causes.py, then outbox.py and sending.py."""
