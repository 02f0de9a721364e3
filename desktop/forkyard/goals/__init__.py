"""A goal: tasks that run in order on a branch of their own, then one review. Start at rules.py."""
