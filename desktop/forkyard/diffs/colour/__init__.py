"""Syntax colour, in a helper process. Start at lexing.py."""
