"""Forks."""

from forkyard.forks.create.creation import checked_name
from forkyard.forks.create.setup import CommandFailedError
from forkyard.forks.facts import distance
from forkyard.forks.listing import ListedFork
from forkyard.forks.records import Fork
from forkyard.forks.remove.cleanup import DAY, OldSnapshot
from forkyard.forks.remove.removal import Preview, confirms
from forkyard.forks.summary import Summary
