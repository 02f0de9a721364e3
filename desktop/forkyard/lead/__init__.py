"""The lead: a project's one lasting conversation. Start at actions.py."""
