"""Which agents are working, and which wait for the user. Start at state.py."""
