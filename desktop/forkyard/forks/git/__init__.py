"""Git operations on a checkout, its commits and its worktrees. Start at checkout.py."""
