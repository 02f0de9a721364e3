"""The settings dialog, built from the types of the settings. Start at dialog.py."""
