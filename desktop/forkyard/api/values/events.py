"""The ledger's events, which the stream of changes names."""

import forkyard.catalog  # So that every kind of event is known.
from forkyard.forks.events import (
    DevServerChanged,
    ForkEvent,
    ForkFrozen,
    ForkMerged,
    ForkRestored,
    ForkUpdated,
    PortChanged,
    SetupReached,
    StatusChanged,
)
from forkyard.goals.events import GoalEvent, StateChanged, TaskSpec
from forkyard.importers.ostraka.events import RunImported
from forkyard.ledger.database import DamagedDatabaseError
from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event, is_one_of
from forkyard.ledger.export import ExportedEvent, json_line
from forkyard.ledger.queries import Stored
from forkyard.presence.events import (
    AgentEvent,
    Answered,
    Asked,
    AskWithdrawn,
    Continued,
    Decision,
    Paused,
    PauseLapsed,
    PresenceChanged,
    RuleEvent,
    StatusSet,
)
from forkyard.projects.events import ProjectEvent
from forkyard.runs.events import (
    CommentAdded,
    Finding,
    Reviewed,
    RunEnded,
    RunEvent,
    RunMerged,
    RunQueued,
    RunRenamed,
)
from forkyard.runs.events.merges import MergeLeft
from forkyard.runs.events.pull_requests import CiJob, Topic
from forkyard.seats.events import FillReported, Occupied, Rewound, SeatEvent, TurnFinished
from forkyard.seats.handoffs.events import HandedOff, HandoffEvent
from forkyard.usage.events import QuotaReported, UsageRecorded
