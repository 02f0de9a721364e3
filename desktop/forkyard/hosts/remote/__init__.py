"""Another machine, which needs only a POSIX shell, git and the agent. Start at host.py."""
