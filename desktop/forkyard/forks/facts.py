"""All that is known of one fork, in words, for `forks show` and the window's detail view."""

from datetime import datetime

from forkyard.forks.listing import ListedFork
from forkyard.forks.providers.registry import provider_named
from forkyard.forks.summary import Summary
from forkyard.system.text import byte_size, plural


def facts_of(listed: ListedFork, summary: Summary | None, size: int | None) -> dict[str, str]:
    """What does not apply, or is not known, is left out."""
    fork = listed.fork
    capabilities = provider_named(fork.provider).capabilities(fork.source)
    uncommitted = " and uncommitted files" if fork.dirty_commit else ""
    facts = {
        "Id": fork.id,
        "State": listed.state(summary),
        "Path": fork.path,
        "Host": fork.host,
        "Changes": summary and plural(summary.changed_files, "file"),
        "Commits": summary and distance(summary, fork.target),
        "Size on disk": None if size is None else byte_size(size),
        "Owner": fork.owner or "nobody",
        "Port": str(fork.port),
        "Dev command": listed.dev_address and f"running, for {listed.dev_address}",
        "Provider": fork.provider,
        "Capabilities": ", ".join(capabilities),
        "Branch": fork.branch,
        "Source": str(fork.source),
        "Source branch": fork.source_branch or "none: HEAD was detached",
        "Source commit": fork.source_commit + uncommitted,
        "Merged into": fork.merged_into,
        "Snapshot": fork.snapshot_id,
        "Session": fork.session_id,
        "Created": f"{datetime.fromtimestamp(fork.created_at):%Y-%m-%d %H:%M}",
    }
    return {name: value for name, value in facts.items() if value}


def distance(summary: Summary, target: str | None) -> str:
    if summary.ahead is None or summary.behind is None:
        return ""
    return f"{summary.ahead:,} ahead of {target}, {summary.behind:,} behind"
