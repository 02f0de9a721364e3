"""The Agents dock: who is working, and who waits for the user. Start at panel.py."""
