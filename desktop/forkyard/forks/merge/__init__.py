"""Merging into a branch, and a branch into a fork. Start at merging.py."""
