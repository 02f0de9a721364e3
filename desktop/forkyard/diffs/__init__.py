"""Reading, parsing and colouring diffs. Start at document.py."""
