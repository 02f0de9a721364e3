"""Agents that speak the Agent Client Protocol. Start at session.py."""
