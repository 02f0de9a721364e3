"""The variables and hosts of opencode's providers, from its own catalogue."""

import mmap
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from string import Template

from forkyard.backends.common.wire import Json
from forkyard.backends.sandboxing import clouds
from forkyard.backends.sandboxing.common import OPENAI_HOSTS, text_of
from forkyard.hosts.sandbox.network import hosts_in

# The catalogue has no address for a provider whose library knows it.
_IN_LIBRARY = {
    "anthropic": ("api.anthropic.com", "console.anthropic.com"),
    "openai": OPENAI_HOSTS,
    "google": ("generativelanguage.googleapis.com",),
    "github-copilot": ("*.githubcopilot.com",),
    "groq": ("api.groq.com",),
    "mistral": ("api.mistral.ai",),
    "xai": ("api.x.ai", "auth.x.ai"),
    "cerebras": ("api.cerebras.ai",),
    "cohere": ("api.cohere.com",),
    "deepinfra": ("api.deepinfra.com",),
    "perplexity": ("api.perplexity.ai",),
    "togetherai": ("api.together.xyz",),
    "venice": ("api.venice.ai",),
    "vercel": ("ai-gateway.vercel.sh",),
    "cloudflare-ai-gateway": ("gateway.ai.cloudflare.com",),
}
_BUILT_IN = re.compile(rb'\{id:"([\w.-]+)",env:(\[[^]]*\]),npm:"[^"]*",(?:api:"([^"]*)")?')

Entry = tuple[list[str], str]  # A provider's variables, and its address if it has one.


def catalogue(fetched: Path, program: str, env: Mapping[str, str]) -> Mapping[str, Entry]:
    """The catalogue that opencode last fetched, or else the one that it was built with."""
    for path in (env.get("OPENCODE_MODELS_PATH"), fetched):
        if path and os.path.isfile(path) and (found := _fetched(path, os.path.getmtime(path))):
            return found
    path = shutil.which(os.path.expanduser(program), path=env.get("PATH"))
    return _built_in(path, os.path.getmtime(path)) if path else {}


def hosts_of(provider: str, address: str, env: Mapping[str, str]) -> list[str]:
    if provider == "amazon-bedrock":
        return clouds.bedrock_hosts([clouds.aws_region(env)])
    if provider.startswith("google-vertex"):
        names = ("GOOGLE_VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION", "VERTEX_LOCATION")
        return clouds.vertex_hosts(["us-central1", *(env.get(name, "") for name in names)])
    if provider == "azure":
        address = "https://${AZURE_RESOURCE_NAME}.openai.azure.com"
    return [*_IN_LIBRARY.get(provider, ()), *hosts_in(Template(address).safe_substitute(env))]


@lru_cache(2)
def _fetched(path: str | Path, modified: float) -> dict[str, Entry]:
    providers = Json.parse(text_of(Path(path)))
    return {
        name: ([variable.text for variable in providers[name]["env"]], providers[name]["api"].text)
        for name in providers.fields
    }


@lru_cache(2)
def _built_in(path: str, modified: float) -> dict[str, Entry]:
    with (
        suppress(OSError, ValueError),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return {
            name.decode(): ([variable.text for variable in Json.parse(variables)], address.decode())
            for name, variables, address in _BUILT_IN.findall(content)
        }
    return {}
