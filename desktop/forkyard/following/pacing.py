"""How often a forge is asked. Its limit is the user's, across all their programs."""

LOOK_SECONDS = 15  # At one pull request, while it is active.
TOPICS_SECONDS = 120  # Resolving a thread moves no time stamp.
_PAGE = 50
_PAGE_SECONDS = 15  # At most 240 calls an hour for all lists together.
_LIST_SECONDS = 25
_FULL_LOOK_SECONDS = 240  # Each takes up to a dozen calls.
_HELD_LOOK_SECONDS = 20


def look_gap(active: int) -> float:
    """Past 15 active ones, each waits longer, or they would use up GitHub's 5,000 an hour."""
    return max(LOOK_SECONDS, 2 * active)


def list_gap(listed: int, projects: int) -> float:
    """Seconds between two readings of a project's open pull requests."""
    return max(_LIST_SECONDS, _PAGE_SECONDS * (listed // _PAGE + 1) * projects)


def full_look_gap(projects: int, held: int) -> float:
    """The list misses a job that ran again, so a project's quiet ones take turns at a look.

    Those that wait for such news have turns of their own. `held` counts them, or is 0 for the rest.
    """
    return max(_HELD_LOOK_SECONDS, _FULL_LOOK_SECONDS / max(held, 1)) * projects


def retry_gap(failures: int) -> float:
    """A step that failed may have run a hook or the checks."""
    return float(min(LOOK_SECONDS * 2 ** min(failures - 1, 10), 1800))
