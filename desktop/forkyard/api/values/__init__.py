"""The core's plain values and pure functions for clients, by feature. Start at runs.py."""
