"""What each backend spent: transcripts, prices and totals. Start at report.py."""
