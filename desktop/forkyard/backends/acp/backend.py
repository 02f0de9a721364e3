"""Finds ACP agents and opens their sessions."""

from dataclasses import replace

from forkyard.backends.acp import gemini, opencode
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
    capabilities = replace(AcpBackend.capabilities, read_only=True, models=("auto", "pro", "flash"))

    def __init__(self, program: Program) -> None:
        super().__init__(replace(program, product=gemini.PRODUCT))

    def probe(self, host: Host) -> Readiness:
        return self._program.probe(host, lambda: gemini.signed_in(self._program, host))

    def open(self, spec: SessionSpec) -> Session:
        return gemini.GeminiSession(self._program, spec)


class OpencodeBackend(AcpBackend):
    capabilities = replace(AcpBackend.capabilities, read_only=True, counts_requests=True)

    def __init__(self, program: Program) -> None:
        super().__init__(replace(program, product=opencode.PRODUCT))

    def open(self, spec: SessionSpec) -> Session:
        return opencode.OpencodeSession(self._program, spec)
