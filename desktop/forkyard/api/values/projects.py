"""Projects and backends."""

from forkyard.backends.events import FailureKind
from forkyard.backends.interface import Capabilities, Readiness
from forkyard.backends.registry import backend_names
from forkyard.projects.detection import NO_CHECKS, Detected
from forkyard.projects.registry import Project
from forkyard.projects.settings import UntrustedError, private_file
from forkyard.usage.budgets import price_asked_in
from forkyard.usage.quota import Quota
