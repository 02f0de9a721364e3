"""The diff view. It holds and paints only the rows near the screen. Start at viewer.py."""
