"""A run's commit, and its way into a branch or a pull request. Start at merge.py."""
