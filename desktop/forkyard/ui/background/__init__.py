"""Work off the UI thread, and following the ledger. Start at jobs.py and follower.py."""
