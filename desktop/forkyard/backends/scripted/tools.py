"""The scripted backend's tools."""

import asyncio
import tempfile
import uuid
from pathlib import Path

from forkyard.backends.common.clipping import OUTPUT_LIMIT
from forkyard.backends.common.progress import patch_between
from forkyard.backends.common.reads import inside, shell_reads
from forkyard.backends.common.session import BaseSession
from forkyard.backends.events import (
    PermissionAsked,
    QuestionAsked,
    ToolFinished,
    ToolKind,
    ToolStarted,
)
from forkyard.backends.interface import SessionSpec
from forkyard.backends.scripted.script import Step
from forkyard.hosts.logged_command import log_tail, run_logged
from forkyard.system.errors import explain

_TOOLS: dict[str, tuple[str, ToolKind]] = {
    "write": ("Write", "edit"),
    "read": ("Read", "read"),
    "shell": ("Shell", "command"),
    "permission": ("Shell", "command"),
}


async def use_tool(session: BaseSession, step: Step) -> str:
    """Run a tool step and return its result."""
    call_id, spec = uuid.uuid4().hex, session.spec
    if step.kind == "ask":
        reply = await session.ask(QuestionAsked(call_id, step.ask, tuple(step.options)))
        return reply if isinstance(reply, str) else "No answer."
    name, kind = _TOOLS[step.kind]
    subject: str = getattr(step, step.kind)
    reads = inside(spec.cwd, [subject]) if kind == "read" else ()
    if kind == "command":
        reads = shell_reads(spec.cwd, subject)
    patch = patch_between("", step.content) if step.kind == "write" else ""
    session.emit(ToolStarted(call_id, name, kind, subject, reads, patch=patch))
    if step.kind == "permission":
        allowed = await session.permitted(PermissionAsked(call_id, name, kind, subject))
    else:
        allowed = kind == "read" or not spec.read_only
    if not allowed:
        output, failed = "Permission denied.", True
    elif kind == "command":
        output, failed = await _run(spec, subject)
    else:
        output, failed = await asyncio.to_thread(_use_file, spec, step)
    session.emit(ToolFinished(call_id, output, failed, denied=not allowed))
    return output


async def _run(spec: SessionSpec, command: str) -> tuple[str, bool]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        log = Path(folder, "output")
        result = await run_logged(spec.host, command, cwd=spec.cwd, log=log, timeout=None)
        return log_tail(log, OUTPUT_LIMIT - 100), result.exit_code != 0


def _use_file(spec: SessionSpec, step: Step) -> tuple[str, bool]:
    name, content = step.write or step.read, step.content.encode()
    if not spec.host.runs_forkyard:
        script = 'mkdir -p -- "$(dirname -- "$1")" && cat > "$1"' if step.write else 'cat -- "$1"'
        done = spec.host.run(["sh", "-c", script, "sh", name], cwd=spec.cwd, stdin=content)
        return (done.stdout + done.stderr).decode(errors="replace"), done.exit_code != 0
    # Windows has no sh, and the demo must work there.
    path = Path(spec.cwd, name)
    try:
        if step.read:
            return path.read_text("utf-8", "replace"), False
        Path(spec.cwd).stat()  # A fork that is gone is not made again.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        return explain(error), True
    return "", False
