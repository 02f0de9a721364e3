"""The one way into the core, for the window, the command line and the MCP server.

Start at requests.py. Each other module holds one feature's requests, and loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forkyard.api import (  # noqa: F401
        agents,
        alerts,
        conversations,
        database,
        diffs,
        doctor,
        events,
        evidence,
        files,
        forges,
        forks,
        goals,
        handoffs,
        imports,
        inbox,
        lead_tools,
        merges,
        new_run,
        overview,
        projects,
        prompts,
        pull_requests,
        review,
        rewinds,
        run_diff,
        runs,
        schedules,
        search,
        settings,
        terminal,
        tools,
        transcripts,
        transfers,
        usage,
    )
else:

    def __getattr__(name):
        if name.startswith("_"):
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")
