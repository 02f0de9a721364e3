"""What each agent program needs in the sandbox: its settings, its sign-in and its hosts."""

from forkyard.backends.sandboxing.claude import of_claude
from forkyard.backends.sandboxing.codex import of_codex
from forkyard.backends.sandboxing.common import of_any_program
from forkyard.backends.sandboxing.gemini import of_gemini
from forkyard.backends.sandboxing.opencode import of_opencode

__all__ = ["of_any_program", "of_claude", "of_codex", "of_gemini", "of_opencode"]
