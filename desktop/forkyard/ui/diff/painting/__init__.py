"""Paints the rows of a diff. Start at code_painter.py."""
