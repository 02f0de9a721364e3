"""Agent programs, one module per protocol, all giving the same typed events.

Start at interface.py.
"""
