"""Runs a set-up or a check, and if it fails finds out what the sandbox kept from it."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import psutil

from forkyard.hosts.access import Referee
from forkyard.hosts.interface import Host
from forkyard.hosts.kept import ALL_PORTS, Kept
from forkyard.hosts.local import LocalHost
from forkyard.hosts.logged_command import CommandResult, log_tail, run_logged
from forkyard.hosts.sandbox.evidence import Output, Withheld, without_port
from forkyard.hosts.sandbox.host import SandboxHost
from forkyard.hosts.sandbox.network import LOOPBACK
from forkyard.system.errors import ForkyardError
from forkyard.system.text import listing
from forkyard.system.threads import blocking

_READ_BYTES = 200_000
_MOST_SUSPECTS = 8
_NOT_RUN = (":!*.md", ":!*.rst", ":!*lock*", ":!.github", ":!.gitlab-ci.yml", ":!.circleci")
_LACKS_SIGN_IN = re.compile(r"(?i)_TOKEN\b|\bE?40[13]\b|authenticat|unauthori|auth login")
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1)\W{1,6}(?:port\W{1,2})?(\d{2,5})\b")


@dataclass
class _Witness:
    """A Referee that remembers. With no `referee`, it allows only what it has allowed."""

    referee: Referee | None
    allowed: set[str] = field(default_factory=set)
    turned_away: set[str] = field(default_factory=set)

    def allows(self, host: str, still_wanted: Callable[[], bool]) -> bool:
        # From the start, as the command may give up before the user answers.
        self.turned_away.add(host)
        if self.referee and self.referee.allows(host, still_wanted):
            self.allowed.add(host)
            self.turned_away.discard(host)
        return host in self.allowed

    def refused(self, host: str, why: str) -> None:
        self.turned_away.add(host)
        if self.referee:
            self.referee.refused(host, why)


def _name_held_tokens(host: LocalHost, log: Path) -> None:
    held = sorted(host.held_tokens.keys() - host.environment.keys())
    if held and _LACKS_SIGN_IN.search(log_tail(log)):
        note = f"Forkyard withheld {listing(held)}. To pass a token on, add it to sandbox.env."
        with log.open("a", encoding="utf-8") as file:
            file.write(f"\n[{note}]\n")


async def run_diagnosed(
    host: Host,
    command: str,
    *,
    cwd: str,
    log: Path,
    timeout: float | None,
    env: Mapping[str, str] | None = None,
) -> CommandResult:
    """Like `run_logged`. The result of a failure in the sandbox says what was kept from it."""
    run = partial(run_logged, command=command, cwd=cwd, timeout=timeout)
    if not isinstance(host, SandboxHost):
        result = await run(host, log=log, env=env)
        if result.exit_code and isinstance(host, LocalHost):
            await blocking(_name_held_tokens, host, log)
        return result
    witness = _Witness(host.referee)
    result = await run(host.with_referee(witness), log=log, env=env)
    if result.exit_code == 0:
        return result
    output = Output(await blocking(log_tail, log, _READ_BYTES))
    again = host.with_referee(_Witness(None, witness.allowed))
    failure = _Failure(again, command, cwd, output, await blocking(host.withheld))
    kept = await blocking(failure.evident, sorted(witness.turned_away))
    if not kept and result.exit_code is not None:
        kept = await failure.variables(log.with_suffix(".trial"), timeout, env or {})
    return replace(result, kept=tuple(dict.fromkeys(kept)))


@dataclass(frozen=True)
class _Failure:
    host: SandboxHost
    command: str
    cwd: str
    output: Output
    withheld: Withheld

    def evident(self, refused: Sequence[str]) -> list[Kept]:
        output = self.output
        kept = [*map(_for_host, output.hosts(refused)), *output.paths(self.command, self.withheld)]
        if output.was_refused and (services := self._services()):
            named = set(_LOCAL_PORT.findall(output.text))
            # Python, for one, does not say which port refused.
            ports = named & services if named else self._mentioned(services)
            kept += [Kept(setting="local_ports", value=port) for port in sorted(ports)]
        if sys.platform == "darwin" and output.may_not_connect:
            kept += [] if 0 in self.host.scope.settings().local_ports else [ALL_PORTS]
        for sign_in, hosts in self.withheld.sign_ins.items() if output.lacks_sign_in else ():
            text = output.text.replace("127.0.0.1", LOOPBACK)
            kept += [sign_in] if any(without_port(host) in text for host in hosts) else []
        return kept

    async def variables(
        self, log: Path, timeout: float | None, given: Mapping[str, str]
    ) -> list[Kept]:
        """The variables for which a made-up value takes the failure away. No real one goes in."""
        values = self.withheld.variables

        async def helps(names: Iterable[str]) -> bool:
            env = {**given, **{name: _made_up(values[name]) for name in names}}
            ended = await run_logged(
                self.host, self.command, cwd=self.cwd, log=log, timeout=timeout, env=env
            )
            output = Output(await blocking(log_tail, log, _READ_BYTES))
            await blocking(log.unlink)
            return ended.exit_code == 0 or self.output.has_gone_in(output)

        named = sorted(await blocking(self._mentioned, set(values)))
        # A library may read one by itself, as those of the clouds do.
        others = sorted(set(values).difference(named)) if self.output.lacks_sign_in else []
        needed = suspects = [*named, *others][:_MOST_SUSPECTS]
        if not (suspects and await helps(suspects)):
            # A server refuses a made-up token as it does none.
            needed, suspects = named if self.output.got_401 else [], []
        for name in suspects:  # With none left, this also tells a failure by chance.
            fewer = [each for each in needed if each != name]
            needed = fewer if await helps(fewer) else needed
        ports = {port for name in needed for port in _LOCAL_PORT.findall(values[name])}
        ports &= await blocking(self._services) if ports else set()
        return [
            *(Kept(setting="env", value=name) for name in needed),
            *(Kept(setting="local_ports", value=port) for port in sorted(ports)),
        ]

    def _mentioned(self, words: set[str]) -> set[str]:
        """The variables that the output, the command or the fork's files name."""
        found = {w for w in words if self.output.names(w) or Output(self.command).names(w)}
        if words - found:
            asked = [part for word in words - found for part in ("-e", word)]
            search = ["git", "grep", "--untracked", "--no-color", "-IhowF", *asked, "--", *_NOT_RUN]
            with suppress(ForkyardError, OSError):
                said = self.host.run(search, cwd=self.cwd, timeout=30).stdout
                found |= words.intersection(re.findall(r"\w+", said.decode(errors="replace")))
        return found

    def _services(self) -> set[str]:
        """The ports that listen outside. Not a server of the project's, which runs other code."""
        ports, own = set(), {self.host.scope.port, *self.host.scope.settings().local_ports}
        with suppress(psutil.Error):
            for each in psutil.net_connections("tcp"):
                if each.status == psutil.CONN_LISTEN and each.laddr and each.laddr.port not in own:
                    is_projects = any(
                        map(_folder_of(each.pid).is_relative_to, self.withheld.closed)
                    )
                    ports |= set() if is_projects else {str(each.laddr.port)}
        return ports


def _folder_of(pid: int | None) -> Path:
    with suppress(psutil.Error):
        return Path(psutil.Process(pid).cwd() if pid else "/")
    return Path("/")


def _for_host(entry: str) -> Kept:
    if without_port(entry) == LOOPBACK:
        return Kept(setting="local_ports", value=entry.rpartition(":")[2])
    return Kept(setting="hosts", value=entry)


def _made_up(value: str) -> str:
    scheme = re.match(r"[a-z][a-z+:]{1,24}://", value)
    return f"{scheme[0]}made-up:made-up@localhost:1/made-up" if scheme else "made-up"
