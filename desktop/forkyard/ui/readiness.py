"""Whether a backend is installed and signed in, in a word."""

from forkyard.api.values.projects import Readiness


def readiness_word(backend: Readiness) -> str:
    if backend.path is None:
        return "not installed"
    return "ready" if backend.ready else "not signed in"
