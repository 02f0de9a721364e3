"""Runs, and the table of their commands."""

from forkyard.commands import table
from forkyard.commands.table import COMPARE, FOLLOW, MERGE, MERGE_AS, Command, offers_for
from forkyard.publish.pull_request import PullRequest, default_branch_name
from forkyard.reports.inbox import InboxRow, Section, remark_counts
from forkyard.runs import events
from forkyard.runs.changes import Change
from forkyard.runs.history import CheckRun, History, StepTime
from forkyard.runs.plan import PullOptions
from forkyard.runs.prompts import result_of
from forkyard.runs.queue.merge_entries import MergeOptions, QueueEntry
from forkyard.runs.records import Run
from forkyard.runs.review.comments import as_comments
from forkyard.runs.review.editing import Edit
from forkyard.runs.start.attachments import IMAGE_SUFFIXES
from forkyard.runs.start.request import PROMPT_LIMIT, REMOTE, Request, check_prompt, checks_from
from forkyard.runs.status import COMMITTED, ME, MERGEABLE, RESUMABLE, PullState, Reason, RunStatus
from forkyard.runs.wording import checks_summary, size, summary
