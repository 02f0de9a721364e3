"""What the user can do with a run, from the window, a terminal or MCP. Start at table.py."""
