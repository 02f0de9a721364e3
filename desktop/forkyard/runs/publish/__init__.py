"""A run's commit and branch, and its way into a pull request. Start at commit.py."""
