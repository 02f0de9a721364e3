"""Turns a fork's files into the tree that is checked and reviewed. Start at freeze.py."""
