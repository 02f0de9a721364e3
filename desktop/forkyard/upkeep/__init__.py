"""Getting space back, and following a project that moved. Start at pruning.py."""
