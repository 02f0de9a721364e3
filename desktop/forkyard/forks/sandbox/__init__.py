"""Puts a fork's commands in the sandbox, with a git folder of their own. Start at hosts.py."""
