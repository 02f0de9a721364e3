"""Forkyard: hand work to coding agents in forks, check it, review it and merge it."""

__version__ = "0.3.0"
