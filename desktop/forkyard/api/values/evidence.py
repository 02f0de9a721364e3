"""What the checks notice of a change, in words."""

from forkyard.runs.evidence.events import LONGER_SECONDS
from forkyard.runs.evidence.wording import explanation, finding_lines, headline
