"""How an agent program starts `forkyard mcp`."""

import shlex
import subprocess
import sys

from forkyard.backends.interface import McpServer
from forkyard.system import folders
from forkyard.system.launcher import own_command

SERVER_NAME = "forkyard"
OWN_TOOLS = ("brief", "status", "ask", "wait")
LEAD_TOOLS = ("start_run", "list_runs", "read_run", "read_diff")
LONGEST_WAIT_SECONDS = 24 * 3600


def server_for(
    agent: str, project_id: str | None, *, lead: bool = False, goal_id: str | None = None
) -> McpServer:
    arguments = [f"--agent={agent}"]
    if project_id:
        arguments.append(f"--project={project_id}")
    tools: tuple[str, ...] = OWN_TOOLS
    if goal_id:
        arguments.append(f"--goal={goal_id}")
        tools += ("propose_tasks",)
    elif lead:
        arguments.append("--lead")
        tools += LEAD_TOOLS
    # Codex gives its servers only a few variables, and without these they open another database.
    return McpServer(SERVER_NAME, own_command("mcp", *arguments), folders.variables(), tools)


def setup_lines() -> dict[str, str]:
    """For each backend, the command that connects the user's own agent. The user runs it."""
    variables = [f"{name}={value}" for name, value in folders.variables().items()]
    env = [word for variable in variables for word in ("--env", variable)]
    options = {
        "claude": ["--scope", "user", *env],
        "codex": env,
        "gemini": ["--scope", "user", "--timeout", str(LONGEST_WAIT_SECONDS * 1000), *env],
        "opencode": env,
    }
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join

    def line(backend: str) -> str:
        program, *arguments = own_command("mcp", "--agent", f"{backend}-terminal")
        # Gemini takes the program as a positional argument, which cannot follow `--`.
        before, after = ([program], []) if backend == "gemini" else ([], [program])
        start = [backend, "mcp", "add", SERVER_NAME, *before]
        return join([*start, *options[backend], "--", *after, *arguments])

    return {backend: line(backend) for backend in options}
