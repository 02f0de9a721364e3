"""A goal in the window, and the limits of a subscription."""

from PySide6.QtWidgets import QTableView

from forkyard.goals import actions
from forkyard.goals.events import TaskSpec
from forkyard.runs.start.request import Request
from forkyard.seats.events import TurnFinished
from forkyard.ui.diff.viewer import DiffViewer
from forkyard.ui.goal.view import GoalView
from forkyard.usage.events import QuotaReported, UsageRecorded, Window
from tests.support.clicks import cells, click, find, pick, press, shown, type_into, until
from tests.support.repos import git
from tests.support.runs import DONE
from tests.support.scripted import rule
from tests.support.windows import inbox, inline, new_run, says, titles

TASKS = [
    TaskSpec(name="One", prompt="Add one"),
    TaskSpec(name="Two", prompt="Add two", after=("One",)),
    TaskSpec(name="Three", prompt="Add three", after=("Two",)),
]
WRITES = rule(r"^Add (?P<name>\w+)", {"write": "{{name}}.txt", "content": "new\n"}, DONE)


def state_of(window, name):
    return (card := find(window, name)) and card.accessibleDescription()


def test_the_inbox_has_what_the_lead_spent_after_it_proposed(yard, window, context):
    goal = actions.create_goal(yard.ledger, yard.project, Request("Count"), TASKS)
    until(lambda: inbox(window) and context.is_idle())
    spent = UsageRecorded(request="1", backend="bot", role="lead", run=goal.id, cost_usd=0.25)
    for event in (spent, TurnFinished()):
        yard.ledger.append(event, "lead")
    until(lambda: inbox(window)[-1].endswith("$0.25"))


def test_a_list_is_edited_agreed_followed_and_merged(yard, window, context, use):
    yard.author(WRITES)
    goal = actions.create_goal(yard.ledger, yard.project, Request("Count"), TASKS)
    until(lambda: inbox(window) == ["Needs you: 1", "Count: Goal · 3 tasks proposed"])
    says(window, "1 needs you")
    press(window, "Ctrl+Shift+N")
    prompts = until(lambda: find(window, "The tasks' prompts"))
    assert prompts.toPlainText().startswith("One\nAdd one\n\nTwo · after One\nAdd two\n")
    use(window, "Two")
    use(shown(), "Drop this task")
    until(lambda: not find(window, "Two") and state_of(window, "Three") == "Waits for 1 task")
    use(window, "Add a task")
    type_into(find(dialog := shown(), "Name"), "One")
    type_into(find(dialog, "Prompt"), "Add four")
    use(dialog, "Save")
    says(dialog, "is repeated")
    type_into(find(dialog, "Name"), "Four")
    use(dialog, "Three")
    use(dialog, "Save")
    until(lambda: find(window, "Four"))
    use(window, "Agree and start")
    until(lambda: inbox(window)[0] == "Ready to merge: 1")
    says(window, "“Four” was merged")
    new_run(window)
    context.open_goal(goal.id)  # A finished goal opens on its diff.
    feed = inline(inline(window, GoalView), DiffViewer).canvas.feed
    until(
        lambda: [file.path for file in feed.contents.files] == ["four.txt", "one.txt", "three.txt"]
    )
    use(window, "Merge into main")
    until(lambda: inbox(window) == ["Done: 1", "Count: Goal · merged"])
    assert git(yard.repo, "log", "-3", "--format=%s").split() == ["Four", "Three", "One"]
    assert not context.errors


def test_a_task_that_fails_is_named_and_skipped(yard, window, context):
    yard.author(rule("^Add two", {"http": 401}), WRITES)
    goal = actions.create_goal(yard.ledger, yard.project, Request("Count"), TASKS, agreed=True)
    context.open_goal(goal.id)
    says(window, "“Two” needs you")
    until(lambda: titles(window) == ["Count", "Two"] and inbox(window)[0] == "Needs you: 1")
    click(window, "Skip")
    until(lambda: find(window, "Merge into main") and state_of(window, "Two") == "Skipped")


def test_the_lead_splits_what_was_typed_into_tasks(yard, window, model):
    tasks = [task.model_dump(exclude_defaults=True) for task in TASKS]
    model(
        [
            rule(
                "Split",
                {"mcp": "propose_tasks", "server": "forkyard", "args": {"tasks": tasks}},
                DONE,
            )
        ]
    )
    form = new_run(window, "Count to three")
    pick(find(form, "Author"), "claude")
    click(form, "Split into tasks")
    until(lambda: find(window, "Agree and start") and find(window, "Three"))
    assert new_run(window).composer.text() == ""


def test_limits_show_on_the_strip_and_in_usage(window, ledger):
    soon = ledger.clock() + 3600
    windows = [
        Window(name="five_hour", minutes=300, used_percent=91, resets_at=soon),
        Window(name="seven_day", minutes=10_080, resets_at=soon),
    ]
    ledger.append(QuotaReported(backend="claude", windows=windows), "claude")
    says(window, "claude, 5 hours\n91%")
    click(window, "Usage")
    click(window, "Limits")
    table = until(lambda: find(window, "Limits", QTableView))
    assert [row[:3] for row in cells(table)] == [
        ["claude", "5 hours", "91%"],
        ["claude", "week", "–"],
    ]
