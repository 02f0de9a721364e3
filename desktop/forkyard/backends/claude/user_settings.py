"""What a read-only session keeps of the user's settings, all of which --restricted would drop."""

import json

from forkyard.backends.common.wire import Json
from forkyard.backends.program import Program
from forkyard.hosts.interface import Host

_KEPT = (
    *("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "env"),
    *("forceLoginMethod", "forceLoginOrgUUID", "otelHeadersHelper", "proxyAuthHelper"),
    *("model", "modelOverrides", "availableModels", "effortLevel"),
)


def users_settings(program: Program, host: Host) -> Json:
    return Json.parse(program.own_file(host, "CLAUDE_CONFIG_DIR", ".claude", "settings.json"))


def for_read_only(program: Program, host: Host) -> str | None:
    """The sign-in, the model and the deny rules, as JSON. No hook, plugin or allow rule."""
    settings = users_settings(program, host)
    kept = {key: settings[key].raw for key in _KEPT if settings[key]}
    if denied := settings["permissions"]["deny"]:
        kept["permissions"] = {"deny": denied.raw}
    return json.dumps(kept) if kept else None
