"""What the checks notice of a change, in words."""

from forkyard.runs.evidence.probing import LONGER_SECONDS
from forkyard.runs.evidence.wording import explanation, finding_lines, headline
