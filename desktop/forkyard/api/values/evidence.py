"""What the checks notice of a change, in words."""

from forkyard.evidence.wording import explanation, finding_lines, headline
from forkyard.runs.events.probes import LONGER_SECONDS
