"""The issue that a run or a goal came from, as its plan keeps it."""

from forkyard.ledger.events import Record


class IssueRef(Record):
    number: int
    url: str
    repository: str  # OWNER/NAME.

    def mention(self, repository: str) -> str:
        """How a pull request in this repository names it, as in "Closes #12"."""
        is_own = repository.lower() == self.repository.lower()
        return f"{'' if is_own else self.repository}#{self.number}"
