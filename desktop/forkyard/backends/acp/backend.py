"""Finds ACP agents and opens their sessions."""

from dataclasses import replace

from forkyard.backends.acp import gemini, opencode, opencode_model
from forkyard.backends.acp.session import AcpSession
from forkyard.backends.interface import Capabilities, Readiness, Session, SessionSpec
from forkyard.backends.program import Program
from forkyard.hosts.interface import Host


class AcpBackend:
    # Forkyard can refuse what such an agent asks for, but cannot make it ask.
    capabilities = Capabilities(resume=True, interrupt=True, mcp=True, images=True, files=True)

    def __init__(self, program: Program) -> None:
        self.id, self._program = program.id, program

    def probe(self, host: Host) -> Readiness:
        return self._program.probe(host)

    def open(self, spec: SessionSpec) -> Session:
        return AcpSession(self._program, spec)


class GeminiBackend(AcpBackend):
    capabilities = replace(
        AcpBackend.capabilities,
        read_only=True,
        counts_requests=True,
        models=("auto", "pro", "flash"),
    )

    def __init__(self, program: Program) -> None:
        super().__init__(replace(program, product=gemini.PRODUCT))

    def probe(self, host: Host) -> Readiness:
        return self._program.probe(host, lambda: gemini.signed_in(self._program, host))

    def open(self, spec: SessionSpec) -> Session:
        return gemini.GeminiSession(self._program, spec)


class OpencodeBackend(AcpBackend):
    capabilities = replace(
        AcpBackend.capabilities, read_only=True, counts_requests=True, needs_model=True
    )

    def __init__(self, program: Program) -> None:
        super().__init__(replace(program, product=opencode.PRODUCT))

    def probe(self, host: Host) -> Readiness:
        found = super().probe(host)
        if found.ready and not self.knows_model(host, "/"):
            advice = f"{found.advice} {opencode_model.no_model(self.id)}".strip()
            return replace(found, advice=advice, automatic=False)
        return found

    def knows_model(self, host: Host, folder: str) -> bool:
        program = self._program
        return bool(program.model or opencode_model.users_model(program, host, folder))

    def open(self, spec: SessionSpec) -> Session:
        return opencode.OpencodeSession(self._program, spec)
