"""The settings and their files. Start at schema.py."""
