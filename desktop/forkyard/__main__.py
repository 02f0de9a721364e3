"""The entry point. It imports little, as a loaded parent may run the command instead."""

import sys

# These need this very process: its display, its terminal or its small size.
_OWN_PROCESS = ("window", "demo", "serve", "take-over", "sandboxed-filter", "link")


def main() -> None:
    arguments = sys.argv[1:]
    if arguments == ["helper"]:
        from forkyard.system.helper import serve

        return serve()
    if arguments[:1] == ["asked"]:  # By `forkyard --on HOST` on another machine.
        from forkyard.servers.commands import unpacked
        from forkyard.system.environment import adopt_login_shell

        sys.argv[1:] = arguments = unpacked(arguments[-1])
        adopt_login_shell()
    from forkyard.cli.loaders import NAMES

    if sys.platform == "linux" and arguments and arguments[0] in set(NAMES) - set(_OWN_PROCESS):
        from forkyard.system.loaded_parent import hand_over

        hand_over(arguments)
    from forkyard.cli import main as command_line

    return command_line.main()


if __name__ == "__main__":
    main()
