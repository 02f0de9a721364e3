from forkyard.ui.terminal.opening import HAS_EMULATOR

collect_ignore = [] if HAS_EMULATOR else ["test_view.py", "test_shells.py"]
