"""The steps of the pipeline, one to a module. Start at author.py."""
