"""What the protocols share. Start at session.py."""
