"""What the driver does next, as pure functions."""

from dataclasses import dataclass
from enum import Enum, auto

from forkyard.backends.events import FailureKind
from forkyard.seats.handoffs.events import Reason
from forkyard.seats.turns.exchange import Ended
from forkyard.seats.turns.poller import SeatState
from forkyard.seats.turns.turn import TurnResult

_CURED_BY_A_HANDOFF: dict[FailureKind, Reason] = {
    FailureKind.OVERFLOW: "compaction",
    FailureKind.UNKNOWN_SESSION: "lost",
}


class NextStep(Enum):
    PASS_ON_ANSWERS = auto()
    WAIT = auto()
    HAND_OFF = auto()
    DELIVER = auto()
    FINISH = auto()


@dataclass(frozen=True)
class GoOn:
    handoff: Reason | None = None  # One to request first.


def next_step(state: SeatState, *, awaits_answer: bool) -> NextStep:
    if state.answers:
        return NextStep.PASS_ON_ANSWERS
    if state.paused and (state.pending or state.seat.handoff_reason):
        return NextStep.WAIT
    if state.seat.handoff_reason:
        return NextStep.HAND_OFF
    if state.pending:
        return NextStep.DELIVER
    return NextStep.WAIT if awaits_answer else NextStep.FINISH


def after_exchange(
    ended: Ended, *, switch_due: bool, may_cure: bool, handoff_due: Reason | None
) -> TurnResult | GoOn:
    """The turn's result, if this exchange ends it.

    `may_cure` says that a failed session may be replaced by a fresh one of the same backend.
    """
    if ended.stop == "timed_out":
        return TurnResult(ended.answer, timed_out=True)
    if ended.failure:
        cure = _CURED_BY_A_HANDOFF.get(ended.failure.kind)
        if switch_due or (cure and may_cure):
            return GoOn(cure)
        return TurnResult(ended.answer, ended.failure)
    return GoOn(handoff_due if ended.stop in (None, "handoff") else None)
