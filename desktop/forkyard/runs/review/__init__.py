"""The reviewer's prompt and verdict, and the user's own. Start at verdict.py."""
