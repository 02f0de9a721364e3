"""When queued runs start, and what becomes of a run whose worker died. Start at schedule.py."""
