"""A pull request, from its opening to its merge. Start at rules.py, then worker.py."""
