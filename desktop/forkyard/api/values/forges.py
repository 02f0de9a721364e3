"""The remote, forges and issues."""

from forkyard.forges.errors import NoForgeError, UnknownHostError
from forkyard.forges.issues import IssueTask, quoted
from forkyard.forges.references import IssueRef
from forkyard.forges.remote import Standing
from forkyard.forges.sites import NAMES, likely_kind
