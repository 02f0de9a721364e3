"""A list of tasks: checking its graph, and reading and writing it as TOML."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import tomlkit

from forkyard.goals.events import TaskSpec
from forkyard.runs.start.request import check_prompt
from forkyard.settings.toml_text import parsed, read_text
from forkyard.system.errors import BadInputError
from forkyard.system.text import first_line, listing, printable

MOST_TASKS = 500
_LONGEST_NAME = 100
_KEYS = ("name", "prompt", "after", "author")


def check_tasks(tasks: Sequence[TaskSpec], backends: Collection[str]) -> None:
    if not tasks:
        raise BadInputError("The list has no task.")
    if len(tasks) > MOST_TASKS:
        raise BadInputError(f"A goal has at most {MOST_TASKS} tasks, not {len(tasks):,}.")
    names = Counter(task.name for task in tasks)
    for task in tasks:
        _check_task(task, names, backends)
    try:
        TopologicalSorter({task.name: task.after for task in tasks}).prepare()
    except CycleError as error:
        cycle = " → ".join(f'"{name}"' for name in error.args[1])
        raise BadInputError(f"These tasks wait for each other in a cycle: {cycle}.") from None


def _check_task(task: TaskSpec, names: Counter[str], backends: Collection[str]) -> None:
    name = task.name
    if not name or name != first_line(printable(name), _LONGEST_NAME):
        raise BadInputError(
            f'A task\'s name is one line of 1 to {_LONGEST_NAME} characters: "{first_line(name)}".'
        )
    if names[name] > 1:
        raise BadInputError(f'The name "{name}" is repeated. Give each task its own.')
    check_prompt(task.prompt, f'prompt of "{name}"')
    if unknown := [f'"{each}"' for each in task.after if each not in names]:
        raise BadInputError(f'"{name}" comes after an unknown task: {listing(unknown)}.')
    if task.author and task.author not in backends:
        raise BadInputError(
            f'"{name}" has the unknown author "{task.author}". Known: {", ".join(backends)}.'
        )


def read_tasks(path: Path) -> list[TaskSpec]:
    if not path.exists():
        raise BadInputError(f"There is no file {path}.")
    return tasks_in(path, read_text(path))


def tasks_in(path: Path, text: str) -> list[TaskSpec]:
    values = parsed(path, text)
    listed = values.pop("tasks", [])
    if values or not isinstance(listed, list) or not all(isinstance(t, dict) for t in listed):
        stray = f' It has "{next(iter(values))}".' if values else ""
        raise BadInputError(f"{path} should hold only [[tasks]] tables.{stray}")
    return [task_from(table, f"{path}: task {at}") for at, table in enumerate(listed, 1)]


def task_from(table: dict[str, Any], where: str) -> TaskSpec:
    if unknown := [key for key in table if key not in _KEYS]:
        raise BadInputError(f'{where}: unknown key "{unknown[0]}". Known: {", ".join(_KEYS)}.')
    for key in ("name", "prompt"):
        if key not in table:
            raise BadInputError(f'{where}: "{key}" is missing.')
    for key in ("name", "prompt", "author"):
        if not isinstance(table.get(key, ""), str):
            raise BadInputError(f'{where}: "{key}" should be text, in quotes.')
    after = table.get("after", [])
    if not (isinstance(after, list) and all(isinstance(name, str) for name in after)):
        raise BadInputError(f'{where}: "after" should be a list of names, in [brackets].')
    return TaskSpec(
        name=_plain(table["name"]),
        prompt=table["prompt"],
        after=tuple(dict.fromkeys(map(_plain, after))),
        author=table.get("author") or None,
    )


def _plain(name: str) -> str:
    """Names that look the same are the same."""
    return unicodedata.normalize("NFC", name).replace("\xa0", " ").strip()


def as_toml(tasks: Sequence[TaskSpec]) -> str:
    return tomlkit.dumps({"tasks": [task.model_dump(exclude_defaults=True) for task in tasks]})
