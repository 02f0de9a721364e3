"""The entry point and the commands. Start at main.py."""
