"""`forkyard serve --install`, with stand-ins for the service managers."""

import os
import plistlib
import shlex
import subprocess
from xml.etree import ElementTree

import pytest

from forkyard.supervisor import autostart
from forkyard.system import folders, supervision
from forkyard.system.errors import ForkyardError
from tests.support.commands import forkyard, wait_for


class Managers:
    """The only programs on the PATH. Each notes its words, and fails if they match `refuse`."""

    def __init__(self, folder):
        self.folder, self._log = folder, folder / "calls"
        folder.mkdir()
        self.refuse("nothing")

    def refuse(self, words):
        self._log.write_text("")
        for name in ("systemctl", "loginctl", "launchctl", "schtasks"):
            script = (
                f'echo {name} "$@" >>{self._log}; case "$*" in *{words}*) echo No; exit 1; esac'
            )
            (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.folder / name).chmod(0o755)

    @property
    def calls(self):
        return self._log.read_text().splitlines()


@pytest.fixture
def managers(tmp_path):
    os.environ["PATH"] = str(tmp_path / "managers")
    return Managers(tmp_path / "managers")


def test_systemd_gets_a_valid_unit_and_loses_it_again(managers, home):
    del os.environ["FORKYARD_HOME"]
    os.environ["XDG_DATA_HOME"] = str(home / 'my "100%" $data')
    said, systemd = forkyard("serve", "--install").stdout, autostart.Systemd()
    assert systemd.file == home / ".config/systemd/user/forkyard.service" and "at boot" in said
    assert managers.calls == [
        "systemctl --user daemon-reload",
        "systemctl --user enable forkyard.service",
        "systemctl --user restart forkyard.service",
        "loginctl --no-ask-password enable-linger",
    ]
    unit = systemd.file.read_text()
    assert r"my \x22100%%\x22 $data/forkyard" in unit and "KillMode=process" in unit

    managers.refuse("linger")
    assert "sudo loginctl enable-linger" in autostart.install(systemd)
    forkyard("serve", "--uninstall")
    assert managers.calls[-1] == "systemctl --user disable --now forkyard.service"
    assert not systemd.file.exists() and "not installed" in autostart.uninstall(systemd)

    managers.refuse("reload")
    with pytest.raises(ForkyardError, match="daemon-reload` failed: No"):
        autostart.install(systemd)
    assert not systemd.file.exists()


def test_launchd_and_the_task_scheduler_get_the_same_command(managers):
    os.environ["FORKYARD_HOME"] += " & <co>"
    autostart.install(launchd := autostart.Launchd())
    job, domain = plistlib.loads(launchd.file.read_bytes()), f"gui/{os.getuid()}"
    assert job["ProgramArguments"][-1] == f"--folder=FORKYARD_HOME={folders.data_path()}"
    assert managers.calls[-1] == f"launchctl bootstrap {domain} {launchd.file}"
    autostart.uninstall(launchd)
    assert managers.calls[-1] == f"launchctl bootout {domain}/{job['Label']}"
    managers.refuse("print")
    assert "nobody is logged in" in autostart.install(launchd)

    autostart.install(scheduler := autostart.TaskScheduler())
    task = ElementTree.parse(scheduler.file)
    words = [task.findtext(".//{*}Command"), *shlex.split(task.findtext(".//{*}Arguments"))]
    assert words == job["ProgramArguments"]
    autostart.uninstall(scheduler)
    assert [call.split()[1] for call in managers.calls[1:]] == ["/Create", "/Run", "/Delete"]


def test_the_service_supervises_the_same_data_with_the_login_environment(yard, managers, home):
    (home / ".profile").write_text("export FROM_PROFILE=yes FORKYARD_HOME=/nonexistent\n")
    autostart.install(launchd := autostart.Launchd())
    command = plistlib.loads(launchd.file.read_bytes())["ProgramArguments"]
    bare = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
    os.environ["PATH"] = bare["PATH"]
    run = yard.start(here=True, checks=['test "$FROM_PROFILE" = yes'])
    yard._reserved.pop(run.id).release()  # As after a restart: nobody has its environment.
    with subprocess.Popen(command, env=bare, cwd=home, stdin=subprocess.DEVNULL) as service:
        try:
            wait_for(lambda: supervision.read_card().get("pid") == service.pid)
            assert yard.ended(run).status == "approved"
        finally:
            service.terminate()
