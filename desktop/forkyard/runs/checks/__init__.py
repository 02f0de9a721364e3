"""Running a project's checks and hooks, and reading their reports. Start at runner.py."""
