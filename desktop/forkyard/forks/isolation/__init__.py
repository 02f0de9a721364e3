"""Makes a command in a fork see that fork's code, and no other's. Start at `running.py`."""
