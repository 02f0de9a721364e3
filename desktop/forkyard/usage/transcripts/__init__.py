"""Reads the usage in the transcripts that agents keep. Counts are stored, never text.

Start at reading.py.
"""
