"""Forkyard on another machine, reached through the user's ssh. Start at server.py.

On this side, client.py sends the window's requests over a link. On the server, bridge.py
carries them out.
"""
