"""Work off the UI thread. Start at jobs.py."""
