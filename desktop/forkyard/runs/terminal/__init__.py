"""A session that moves between a run and the agent's terminal program. Start at take_over.py."""
