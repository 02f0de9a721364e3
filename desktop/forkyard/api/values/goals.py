"""Goals and their tasks."""

from forkyard.goals.actions import reviewed_whole, task_named
from forkyard.goals.progress import task_summary, why_blocked
from forkyard.goals.records import Goal, Task
from forkyard.goals.rules import GoalStatus, Progress
from forkyard.goals.task_lists import as_toml, read_tasks, tasks_in
from forkyard.goals.updates import Update
