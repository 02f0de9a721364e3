"""All files of a tree: finding, searching and reading them. Start at reading.py.

They come from git's objects and never from a folder, so no link is followed, and a fork can be
sandboxed, remote or gone.
"""
