"""Finds words in all conversations, and in the names of changed files. Start at finding.py."""
