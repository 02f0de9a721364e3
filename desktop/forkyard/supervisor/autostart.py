"""Has the system start `forkyard serve`: systemd, launchd, or Windows' Task Scheduler.

Each is told to leave the supervisor's children alone, since stopping it must stop no run.
"""

import getpass
import hashlib
import os
import plistlib
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Protocol
from xml.sax.saxutils import escape

from forkyard.system import folders, supervision
from forkyard.system.errors import ForkyardError
from forkyard.system.files import write_atomically
from forkyard.system.launcher import own_command
from forkyard.system.text import first_line

_UNIT = """\
[Unit]
Description=Forkyard's supervisor

[Service]
ExecStart={command}
Restart=on-failure
RestartSec=5
KillMode=process

[Install]
WantedBy=default.target
"""
# By default, a task has a low priority, needs mains power, and is ended after three days.
_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="User"><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
    <RestartOnFailure><Interval>PT1M</Interval><Count>255</Count></RestartOnFailure>
  </Settings>
  <Actions Context="User">
    <Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec>
  </Actions>
</Task>
"""


class Manager(Protocol):
    @property
    def file(self) -> Path:
        """It exists for as long as the service is installed."""

    def definition(self, command: list[str]) -> bytes: ...

    def start(self) -> str:
        """Returns when it starts from now on."""

    def stop(self) -> None: ...


class Systemd:
    @property
    def file(self) -> Path:
        config = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        return Path(config, "systemd", "user", f"{_name()}.service")

    def definition(self, command: list[str]) -> bytes:
        def quoted(word: str) -> str:
            escaped = re.sub(r'[\\"\0-\x1f]', lambda found: f"\\x{ord(found[0]):02x}", word)
            return f'"{escaped.replace("%", "%%")}"'

        # The colon keeps $ in a path from being read as a variable.
        line = " ".join(map(quoted, [f":{command[0]}", *command[1:]]))
        return os.fsencode(_UNIT.format(command=line))

    def start(self) -> str:
        for words in (["daemon-reload"], ["enable", self.file.name], ["restart", self.file.name]):
            _run("systemctl", "--user", *words)
        if _succeeds("loginctl", "--no-ask-password", "enable-linger"):
            return "at boot"
        return (
            "when you log in, and ends with all work when you log out. To have it start at boot "
            f"and stay, run `sudo loginctl enable-linger {getpass.getuser()}`"
        )

    def stop(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self.file.name)


class Launchd:
    @property
    def file(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"local.{_name()}.plist"

    def definition(self, command: list[str]) -> bytes:
        return plistlib.dumps(
            {
                "Label": self.file.stem,
                "ProgramArguments": command,
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},
                "AbandonProcessGroup": True,
                "ProcessType": "Interactive",  # Or checks would get a background job's share.
            }
        )

    def start(self) -> str:
        if not _succeeds("launchctl", "print", self._domain()):
            return "once you log in at that Mac's screen, where nobody is logged in now"
        self.stop()
        _run("launchctl", "bootstrap", self._domain(), str(self.file))
        return "when you log in"

    def stop(self) -> None:
        _succeeds("launchctl", "bootout", f"{self._domain()}/{self.file.stem}")  # If it is loaded.

    def _domain(self) -> str:
        """The desktop's session, which has the keychain with the agents' sign-ins."""
        return f"gui/{Path.home().stat().st_uid}"


class TaskScheduler:
    @property
    def file(self) -> Path:
        return folders.data() / "task.xml"

    def definition(self, command: list[str]) -> bytes:
        # python.exe would keep a console window open.
        windowless = Path(command[0]).with_name("pythonw.exe")
        user = "\\".join(filter(None, (os.environ.get("USERDOMAIN"), getpass.getuser())))
        return _TASK.format(
            user=escape(user),
            program=escape(str(windowless) if windowless.exists() else command[0]),
            arguments=escape(subprocess.list2cmdline(command[1:])),
        ).encode("utf-16")

    def start(self) -> str:
        _run("schtasks", "/Create", "/F", "/TN", _name(), "/XML", str(self.file))
        _succeeds("schtasks", "/Run", "/TN", _name())  # It fails if nobody is logged in.
        return "when you log in"

    def stop(self) -> None:
        _run("schtasks", "/Delete", "/F", "/TN", _name())
        supervision.dismiss()  # Ending the task would end its workers too.


def system_manager() -> Manager:
    managers: dict[str, type[Manager]] = {"win32": TaskScheduler, "darwin": Launchd}
    return managers.get(sys.platform, Systemd)()


def install(manager: Manager) -> str:
    """Returns what was done, in words. A service gets no variable, so its folders are named."""
    places = [f"--folder={name}={path}" for name, path in folders.variables().items()]
    was_installed = manager.file.exists()
    write_atomically(manager.file, manager.definition(own_command("serve", "--service", *places)))
    try:
        return f"Installed {manager.file}. The supervisor starts {manager.start()}."
    except ForkyardError:
        if not was_installed:
            manager.file.unlink()
        raise


def uninstall(manager: Manager) -> str:
    if not manager.file.exists():
        return "The supervisor is not installed as a service."
    manager.stop()
    manager.file.unlink()
    return f"Removed {manager.file}. Any work goes on."


def _name() -> str:
    """Each data folder has a service of its own."""
    if not os.environ.get(folders.HOME_VARIABLE):
        return "forkyard"
    return f"forkyard-{hashlib.sha256(os.fsencode(folders.data_path())).hexdigest()[:8]}"


def _succeeds(*command: str) -> bool:
    try:
        _run(*command)
    except ForkyardError:
        return False
    return True


def _run(name: str, *arguments: str) -> None:
    advice = "Have the system run `forkyard serve` in another way."
    if not (program := shutil.which(name)):
        raise ForkyardError(f"This machine has no `{name}`. {advice}")
    done = subprocess.run(
        [program, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        said = first_line((done.stderr or done.stdout).strip(), 300)
        raise ForkyardError(f"`{name} {' '.join(arguments)}` failed: {said}")
