"""Opening projects, and moving between them. Start at switcher.py."""
