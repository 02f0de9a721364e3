"""An agent's lasting place: conversation, handoffs and briefs. Start at turns/driver.py."""
