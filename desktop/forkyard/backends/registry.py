"""The built-in backends, and those from the user's settings."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from forkyard.backends import sandboxing, terminal
from forkyard.backends.acp.backend import AcpBackend, GeminiBackend, OpencodeBackend
from forkyard.backends.acp.opencode_model import no_model
from forkyard.backends.claude.backend import ClaudeBackend
from forkyard.backends.codex.backend import CodexBackend
from forkyard.backends.command import CommandBackend
from forkyard.backends.interface import Backend, Readiness
from forkyard.backends.program import Program
from forkyard.backends.scripted.backend import ScriptedBackend
from forkyard.hosts.access import Agent, AgentNeeds
from forkyard.hosts.interface import Host
from forkyard.settings.schema import BackendSettings, Settings
from forkyard.system.errors import BadInputError, ForkyardError

Factory = Callable[[Program], Backend]

_KINDS: dict[str, Factory] = {
    "acp": AcpBackend,
    "claude": ClaudeBackend,
    "codex": CodexBackend,
    "command": CommandBackend,
    "scripted": ScriptedBackend,
}
# Each one's kind, and what drives it.
_BUILT_IN: dict[str, tuple[str, Factory]] = {
    "claude": ("claude", ClaudeBackend),
    "codex": ("codex", CodexBackend),
    "gemini": ("acp", GeminiBackend),
    "opencode": ("acp", OpencodeBackend),
}

_NEEDS: dict[Factory, Callable[[Program], AgentNeeds]] = {
    ClaudeBackend: sandboxing.of_claude,
    CodexBackend: sandboxing.of_codex,
    GeminiBackend: sandboxing.of_gemini,
    OpencodeBackend: sandboxing.of_opencode,
}


def backend_names(settings: Settings) -> list[str]:
    return sorted({*_BUILT_IN, *settings.backends})


def backend_named(name: str, settings: Settings) -> Backend:
    factory, program = _definition(name, settings)
    return factory(program)


def terminal_program(name: str, settings: Settings) -> tuple[str, Program] | None:
    """A backend's kind and program, if its terminal program can share a session."""
    factory, program = _definition(name, settings)
    return next(((kind, program) for kind in terminal.KINDS if _KINDS[kind] is factory), None)


def needs_of(name: str, settings: Settings, model: str | None = None) -> AgentNeeds:
    factory, program = _definition(name, settings)
    program = replace(program, model=model or program.model)
    return _NEEDS.get(factory, sandboxing.of_any_program)(program)


def agent_of(
    name: str, role: str, settings: Settings, model: str | None = None, *, may_write: bool = True
) -> Agent:
    """Each role has a home of its own, so that an author can leave its reviewer no instructions."""
    needs = partial(needs_of, name, settings, model)
    is_opencode = _definition(name, settings)[0] is OpencodeBackend
    return Agent(f"{role}-{name}", may_write, needs, may_need_token=is_opencode)


def require_installed(name: str, settings: Settings, host: Host, where: str) -> None:
    """Far quicker than a probe, as the program is only looked for. Blocks."""
    factory, program = _definition(name, settings)
    if factory is not ScriptedBackend and not host.which(program.command[0]):
        advice = factory(program).probe(host).advice
        raise ForkyardError(f"The agent {name} is not installed on {where}. {advice}")


def require_model(name: str, settings: Settings, host: Host, folder: str) -> None:
    """For a run that names no model. Blocks."""
    backend = backend_named(name, settings)
    is_there = host.which(_definition(name, settings)[1].command[0])
    if isinstance(backend, OpencodeBackend) and is_there and not backend.knows_model(host, folder):
        raise BadInputError(no_model(name))


def _definition(name: str, settings: Settings) -> tuple[Factory, Program]:
    if name not in (known := backend_names(settings)):
        raise BadInputError(f'There is no backend "{name}". Known: {", ".join(known)}.')
    given = settings.backends.get(name) or BackendSettings()
    if name in _BUILT_IN and given.kind in (None, _BUILT_IN[name][0]):
        factory, command = _BUILT_IN[name][1], given.command or [name]
    elif given.kind is None:
        raise BadInputError(f"Set backends.{name}.kind to one of: {', '.join(sorted(_KINDS))}.")
    else:
        factory = _KINDS[given.kind]
        command = given.command or ([given.kind] if given.kind in _BUILT_IN else [])
    if not command:
        raise BadInputError(f"Set backends.{name}.command to its program and arguments.")
    return factory, Program(name, command, given.env, given.model)


def probe_all(settings: Settings, host: Host) -> list[Readiness]:
    """Every backend's readiness, in id order. Blocks."""

    def probe(name: str) -> Readiness:
        try:
            return backend_named(name, settings).probe(host)
        except BadInputError as error:
            return Readiness(name, None, advice=str(error))

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(probe, backend_names(settings)))
