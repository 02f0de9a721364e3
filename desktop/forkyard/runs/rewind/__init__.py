"""Going back to an earlier message, and returning to what that dropped. Start at actions.py.

A rewind deletes nothing. It names the spans of events that no longer count, and a run's history
and its conversations are read without those.
"""
