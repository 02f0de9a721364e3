"""Runs that start by themselves, at set times or for labelled issues. Start at rules.py."""
