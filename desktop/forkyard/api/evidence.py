"""Probing a run's change for longer than its gate did."""

from forkyard.api.requests import request
from forkyard.evidence.probing import probe_longer

probe = request(probe_longer)
