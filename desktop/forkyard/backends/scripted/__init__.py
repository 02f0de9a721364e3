"""A backend that follows a script instead of a model: for the demo, tests and load.

Start at backend.py.
"""
