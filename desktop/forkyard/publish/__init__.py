"""A run's way to a branch or a pull request. Start at pull_request.py."""
