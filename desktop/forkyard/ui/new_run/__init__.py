"""The New run box. Start at form.py."""
