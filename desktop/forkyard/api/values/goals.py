"""Goals and their tasks."""

from forkyard.runs.goals.actions import reviewed_whole, task_named
from forkyard.runs.goals.progress import task_summary, why_blocked
from forkyard.runs.goals.records import Goal, Task
from forkyard.runs.goals.rules import GoalStatus, Progress
from forkyard.runs.goals.task_lists import as_toml, read_tasks, tasks_in
from forkyard.runs.goals.updates import Update
