"""What the window has for another machine. Start at switching.py."""
