"""Which model the user chose for opencode. Over ACP it would take its own hosted one instead."""

from forkyard.backends.common.wire import Json
from forkyard.backends.program import Program, enquire
from forkyard.hosts.interface import Host

CONFIGURED = "as its config says"


def users_model(program: Program, host: Host, folder: str) -> str | None:
    """CONFIGURED, or else the one that was last chosen in its terminal program. Blocks."""
    usual = program.own_file(host, "XDG_CONFIG_HOME", ".config", "opencode/opencode.json")
    # It has many more places for its config, but asking it takes seconds.
    asking = [*(word for word in program.command if word != "acp"), "debug", "config"]
    quiet = {**program.env, "OPENCODE_PURE": "1"}
    if _names_model(usual) or _names_model(enquire(host, asking, folder, quiet)):
        return CONFIGURED
    state = program.own_file(host, "XDG_STATE_HOME", ".local/state", "opencode/model.json")
    for recent in Json.parse(state)["recent"]:
        if recent["providerID"].text and recent["modelID"].text:
            return f"{recent['providerID'].text}/{recent['modelID'].text}"
    return None


def no_model(backend: str) -> str:
    return (
        f"Which model should {backend} use? Choose one in its terminal program, name one for the "
        f"run, or set backends.{backend}.model."
    )


def _names_model(config: bytes) -> bool:
    parsed = Json.parse(config)
    return bool(
        parsed["model"] or parsed["agent"][parsed["default_agent"].text or "build"]["model"]
    )
