"""Delivers a seat's prompts and records what its agent does. Start at driver.py."""
