"""The window: the only package that imports Qt. Start at window.py."""
