"""Where a fork's commands run. Start at interface.py."""
