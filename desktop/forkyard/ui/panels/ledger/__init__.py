"""The Ledger dock: every event, as it happens. Start at panel.py."""
