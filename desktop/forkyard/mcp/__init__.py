"""The tools that agents call. Start at server.py."""
