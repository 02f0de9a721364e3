"""The page of schedules. Start at page.py."""
