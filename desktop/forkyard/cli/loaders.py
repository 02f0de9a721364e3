"""Which module has each command. A module is imported only when one of its commands is used."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import click

NAMES = (
    *("window", "demo"),
    "doctor",
    "projects",
    "forges",
    *("run", "race", "resume", "allow", "reply"),
    *("worker", "sandboxed-filter"),
    "serve",
    "link",
    "goals",
    *("take-over", "adopt"),
    *("discard", "rename", "prune"),
    "probe",
    *("rewind", "search", "prompts"),
    *("runs", "show", "diff", "cancel", "accept", "approve", "reject", "archive"),
    *("merge", "promote", "update", "include-edits"),
    *("pull-request", "pull-requests", "review"),
    "forks",
    *("agents", "answer", "pause", "continue", "rules", "ledger"),
    "mcp",
    *("handoffs", "handoff", "lead", "conversation"),
    *("usage", "import"),
    "quota",
    "alerts",
    "schedules",
)


def commands_beside(name: str) -> "click.Group":
    """The commands of the module that has this one."""
    match name:
        case "window" | "demo":
            from forkyard.cli.window import commands
        case "doctor":
            from forkyard.cli.doctor import commands
        case "projects":
            from forkyard.cli.projects import commands
        case "run" | "race" | "resume" | "allow" | "reply":
            from forkyard.cli.start import commands
        case "forges":
            from forkyard.cli.forges import commands
        case "serve":
            from forkyard.cli.serve import commands
        case "link":
            from forkyard.cli.servers import commands
        case "worker" | "sandboxed-filter":
            from forkyard.supervisor.entry_points import commands
        case "goals":
            from forkyard.cli.goals import commands
        case "take-over" | "adopt":
            from forkyard.cli.terminal import commands
        case "discard" | "rename" | "prune":
            from forkyard.cli.editing import commands
        case "rewind":
            from forkyard.cli.rewind import commands
        case "search":
            from forkyard.cli.search import commands
        case "prompts":
            from forkyard.cli.prompts import commands
        case "probe":
            from forkyard.cli.evidence import commands
        case "runs" | "show" | "diff" | "cancel" | "accept" | "approve" | "reject" | "archive":
            from forkyard.cli.runs import commands
        case "merge" | "promote" | "update" | "include-edits":
            from forkyard.cli.merge import commands
        case "pull-request" | "pull-requests" | "review":
            from forkyard.cli.pull_requests import commands
        case "forks":
            from forkyard.cli.forks import commands
        case "agents" | "answer" | "pause" | "continue" | "rules" | "ledger":
            from forkyard.cli.agents import commands
        case "mcp":
            from forkyard.cli.mcp import commands
        case "handoffs" | "handoff" | "lead" | "conversation":
            from forkyard.cli.seats import commands
        case "usage" | "import":
            from forkyard.cli.usage import commands
        case "quota":
            from forkyard.cli.quota import commands
        case "alerts":
            from forkyard.cli.alerts import commands
        case "schedules":
            from forkyard.cli.schedules import commands
        case _:
            raise KeyError(name)
    return commands
