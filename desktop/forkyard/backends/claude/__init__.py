"""Claude Code, over stream-json in both directions. Start at session.py."""
