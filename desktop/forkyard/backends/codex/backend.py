"""Finds Codex and opens its sessions."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from forkyard.backends.codex.session import CodexSession
from forkyard.backends.failures import TurnFailedError
from forkyard.backends.interface import Capabilities, Readiness, Session, SessionSpec
from forkyard.backends.program import PROBE_SECONDS, Product, Program
from forkyard.hosts.interface import Host

PRODUCT = Product("0.177.3", "@openai/codex", "Sign in with `codex login`.")


class CodexBackend:
    capabilities = Capabilities(
        resume=True,
        interrupt=True,
        steer=True,
        counts_requests=True,
        needs_price=True,
        mcp=True,
        images=True,
        files=True,
        read_only=True,
        models=("gpt-6.3-astra", "gpt-6.2-sol", "gpt-6.1-terra", "gpt-6-luna"),
        efforts=("low", "medium", "high", "xhigh", "max"),
    )

    def __init__(self, program: Program) -> None:
        self.id, self._program = program.id, replace(program, product=PRODUCT)

    def probe(self, host: Host) -> Readiness:
        session = CodexSession(self._program, SessionSpec(host, "/"))

        def signed_in() -> bool | None:
            with ThreadPoolExecutor(1) as own_thread:  # The caller's may be running a loop.
                return own_thread.submit(asyncio.run, self._has_account(session)).result()

        found = self._program.probe(host, signed_in)
        return replace(found, advice=" ".join([found.advice, *session.warnings]).strip())

    def open(self, spec: SessionSpec) -> Session:
        return CodexSession(self._program, spec)

    async def _has_account(self, session: CodexSession) -> bool | None:
        """`codex login status` says no even for a provider that needs no sign-in."""
        try:
            async with asyncio.timeout(PROBE_SECONDS):
                return await session.connect()
        except (TimeoutError, TurnFailedError):
            return None
        finally:
            await session.close()
