"""What each agent needs in the sandbox: settings, sign-in and hosts. Start at common.py."""

from forkyard.backends.sandboxing.claude import of_claude
from forkyard.backends.sandboxing.codex import of_codex
from forkyard.backends.sandboxing.common import of_any_program
from forkyard.backends.sandboxing.gemini import of_gemini
from forkyard.backends.sandboxing.opencode import of_opencode

__all__ = ["of_any_program", "of_claude", "of_codex", "of_gemini", "of_opencode"]
