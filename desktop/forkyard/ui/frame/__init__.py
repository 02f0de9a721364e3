"""What surrounds the panels: bars, docks, menus and the command palette. Start at docks.py."""
