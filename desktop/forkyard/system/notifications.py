"""The desktop's own notifications, through a program that each system has."""

import html
import json
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress

from forkyard.system.launcher import NO_CONSOLE

BUS_VARIABLE = "DBUS_SESSION_BUS_ADDRESS"
_SECONDS = 20
_APPLESCRIPT = "display notification (item 2 of argv) with title (item 1 of argv)"
# Windows shows toasts only for a program that it knows, so this goes under PowerShell's id.
_TOAST = r"""
$manager = [NS.ToastNotificationManager, NS, ContentType = WindowsRuntime]
$xml = $manager::GetTemplateContent('ToastText02')
$xml.SelectSingleNode('//text[@id=1]').InnerText = $env:FORKYARD_ALERT_TITLE
$xml.SelectSingleNode('//text[@id=2]').InnerText = $env:FORKYARD_ALERT_TEXT
$id = '{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe'
$manager::CreateToastNotifier($id).Show([NS.ToastNotification]::new($xml))
""".replace("NS", "Windows.UI.Notifications")


def has_desktop(environment: Mapping[str, str], system: str = sys.platform) -> bool:
    return command("", "", environment, system) is not None


def command(
    title: str, text: str, environment: Mapping[str, str], system: str = sys.platform
) -> list[str] | None:
    """The words are arguments or variables, and never part of a script."""
    if system == "linux":
        if BUS_VARIABLE not in environment:
            return None
        body, bus = html.escape(text, quote=False), "org.freedesktop.Notifications"
        where = ["--session", "--dest", bus, "--object-path", "/" + bus.replace(".", "/")]
        quoted = (json.dumps(words, ensure_ascii=False) for words in (title, body))
        notify = [f"{bus}.Notify", "--", "Forkyard", "uint32 0", "''", *quoted]
        choices = [
            # It expands backslash escapes in the body.
            ["notify-send", "--app-name=Forkyard", "--", title, body.replace("\\", "\\\\")],
            ["gdbus", "call", *where, "--method", *notify, "@as []", "@a{sv} {}", "int32 -1"],
        ]
    elif environment.get("QT_QPA_PLATFORM") == "offscreen":
        return None
    elif system == "darwin":
        script = ["-e", "on run argv", "-e", _APPLESCRIPT, "-e", "end run"]
        choices = [["osascript", *script, "--", title, text]]
    else:
        choices = [["powershell", "-NoProfile", "-NonInteractive", "-Command", _TOAST]]
    for name, *arguments in choices:
        if program := shutil.which(name, path=environment.get("PATH")):
            return [program, *arguments]
    return None


def show(title: str, text: str, environment: Mapping[str, str]) -> bool:
    """Whether the desktop took it."""
    if argv := command(title, text, environment):
        words = {"FORKYARD_ALERT_TITLE": title, "FORKYARD_ALERT_TEXT": text}
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run(
                argv,
                env={**environment, **words},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
                check=True,
                **NO_CONSOLE,
            )
            return True
    return False
