"""Finds Claude Code and opens its sessions."""

from dataclasses import replace

from forkyard.backends.claude.session import ClaudeSession
from forkyard.backends.common.wire import Json
from forkyard.backends.interface import Capabilities, Readiness, Session, SessionSpec
from forkyard.backends.program import Product, Program
from forkyard.hosts.interface import Host

PRODUCT = Product("2.1.358", "@anthropic-ai/claude-code", "Sign in with `claude auth login`.")


class ClaudeBackend:
    capabilities = Capabilities(
        resume=True,
        interrupt=True,
        steer=True,
        counts_requests=True,
        mcp=True,
        images=True,
        files=True,
        read_only=True,
        models=("fable", "opus", "sonnet", "haiku"),
        efforts=("low", "medium", "high", "xhigh", "max"),
    )

    def __init__(self, program: Program) -> None:
        self.id, self._program = program.id, replace(program, product=PRODUCT)

    def probe(self, host: Host) -> Readiness:
        def signed_in() -> bool | None:
            status = Json.parse(self._program.run(host, "auth", "status").stdout)["loggedIn"].raw
            return status if isinstance(status, bool) else None

        return self._program.probe(host, signed_in)

    def open(self, spec: SessionSpec) -> Session:
        return ClaudeSession(self._program, spec)
