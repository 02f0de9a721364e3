"""Moving a branch forward, and a fork onto a newer base. Start at fast_forward.py."""
