"""When runs start, when they join the merge queue, and recovery. Start at schedule.py."""
