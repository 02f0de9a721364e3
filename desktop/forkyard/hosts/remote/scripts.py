"""The shell text that starts a command on a host.

A `Mark` separates Forkyard's own words from whatever start-up files and commands print.
"""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from shlex import quote

from forkyard.hosts.interface import ProgramMissingError
from forkyard.system.errors import BadInputError, ForkyardError

# `ssh HOST COMMAND` reads no profile, yet that is where most agents get onto the PATH, and nvm
# needs an interactive shell too. sed stops at the end line, as a daemon may hold the pipe open.
LOGIN = r"""
fy_login() {
    "${SHELL:-sh}" "$@" -c 'exec sh -c "echo; echo : fy-begin; export -p; echo : fy-end"' \
        </dev/null 2>/dev/null | sed -n -e '/^: fy-begin$/,/^: fy-end$/p' -e '/^: fy-end$/q'
}
case $SHELL in
    *csh) fy_exports=$(fy_login -i) ;;
    *) fy_exports=$(fy_login -l -i); [ -n "$fy_exports" ] || fy_exports=$(fy_login -l) ;;
esac
command eval "$fy_exports" 2>/dev/null
"""
NO_FOLDER, NO_PROGRAM = "no-folder", "no-program"


class Mark:
    """Bytes that no output holds by chance: even a list of processes shows only their escape."""

    def __init__(self) -> None:
        self._digits = secrets.token_hex(12)
        self.bytes = b"\x1e" + self._digits.encode()

    def say(self, word: str = "") -> str:
        """A command that prints the mark, then `word` as the shell expands it, as one line."""
        return f"printf '\\036{self._digits}%s\\n' \"{word}\""


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]

    def preparation(self, refuse: str) -> str:
        """Sets the folder, the variables and "$@"; or runs `refuse` with the reason as $1."""
        if bad := [name for name in self.env if not re.fullmatch(r"[A-Za-z_]\w*", name, re.A)]:
            raise BadInputError(f'A shell cannot set the variable "{bad[0]}". Rename it.')
        text = "\n".join(
            [
                f"fy_refuse() {{ {refuse}; exit 127; }}",
                f"cd -P {quote(self.cwd)} 2>/dev/null || fy_refuse {NO_FOLDER}",
                *(f"export {name}={quote(value)}" for name, value in self.env.items()),
                f"{finding(self.argv[0])} || fy_refuse {NO_PROGRAM}",
                f'set -- "$fy_program" {" ".join(map(quote, self.argv[1:]))}',
            ]
        )
        if "\0" in text:
            raise BadInputError("A command cannot hold a NUL character.")
        return text

    def refusal(self, reason: str, host: str) -> ForkyardError:
        if reason == NO_FOLDER:
            return ForkyardError(f"The folder {self.cwd} no longer exists on {host}.")
        return ProgramMissingError(self.argv[0], f" on {host}")


def finding(program: str) -> str:
    """Sets $fy_program, or fails. A path in the settings may be right for this machine only."""
    names = [home_path(program)]
    if re.match(r"/|~/|[A-Za-z]:[/\\]", program):
        names.append(quote(re.sub(r"(?i).*[/\\]|\.(exe|cmd|bat)$", "", program)))
    tests = (f'{{ fy_program={name}; command -v -- "$fy_program" >/dev/null; }}' for name in names)
    return " || ".join(tests)


def home_path(path: str) -> str:
    """A quoted path, in which a leading ~ is the host's home folder."""
    return f'"$HOME"{quote(path[1:])}' if path == "~" or path.startswith("~/") else quote(path)
