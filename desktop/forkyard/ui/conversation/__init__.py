"""A seat's conversation: its history, and the box in which the user writes. Start at chat.py."""
