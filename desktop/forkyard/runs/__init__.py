"""A run: its events, its history, and what the user can ask of it. Start at history/."""
