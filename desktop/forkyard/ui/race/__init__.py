"""The runs of a race, side by side. Start at view.py."""
