"""Codex, over its app server. Start at session.py."""
