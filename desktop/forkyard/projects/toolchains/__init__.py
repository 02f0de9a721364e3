"""The package managers and tools that a folder declares. Start at `registry.py`."""
