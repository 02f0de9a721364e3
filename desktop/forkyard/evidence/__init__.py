"""What the checks do not notice of a change. Start at probing.py.

roles.py, lines.py, spoiling.py and choosing.py are pure rules.
"""
