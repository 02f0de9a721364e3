"""Any file of a run: finding it, reading it, editing it and commenting on it. Start at tab.py."""
