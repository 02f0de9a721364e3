"""Isolated copies of a project: providers, freeze, removal and merging. Start at workspace.py."""
