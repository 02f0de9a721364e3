"""The ways to make a fork. Start at interface.py."""
