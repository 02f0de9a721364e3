"""Lays a diff out as rows. Start at sheet.py."""
