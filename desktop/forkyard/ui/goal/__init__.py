"""A goal in the centre of the window. Start at view.py."""
