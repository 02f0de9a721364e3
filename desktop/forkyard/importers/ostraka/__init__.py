"""Imports the run folders that ostraka writes, and never writes there. Start at importer.py."""
