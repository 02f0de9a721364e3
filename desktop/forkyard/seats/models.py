"""Changing a seat's model and effort for its next turn."""

from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Transaction
from forkyard.seats.events import ModelChosen
from forkyard.seats.records import get_seat
from forkyard.system.errors import BadInputError

NAME_LIMIT = 200
DEFAULT_EFFORT = "default"


def check_names(model: str | None, effort: str | None) -> None:
    """A resumed session keeps its last model, so an empty name could not bring the default back."""
    for what, name in (("model", model), ("effort", effort)):
        if name is not None and not (0 < len(name.strip()) <= NAME_LIMIT and name.isprintable()):
            raise BadInputError(f"Name the {what}, in one line of up to {NAME_LIMIT} characters.")


def choose(tx: Transaction, seat_id: str, model: str | None, effort: str | None) -> str | None:
    """None leaves one as it is. Returns the model."""
    check_names(model, effort)
    backend, old_model, old_effort = get_seat(tx.db, seat_id).next_turn
    model, effort = model.strip() if model else old_model, effort.strip() if effort else old_effort
    effort = None if effort == DEFAULT_EFFORT else effort
    if (model, effort) != (old_model, old_effort):
        tx.append(ModelChosen(backend=backend, model=model, effort=effort), seat_id, actor=USER)
    return model
