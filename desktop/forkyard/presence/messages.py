"""The user's messages to an agent, which its `wait` call returns."""

from sqlalchemy import Connection, select

from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.presence.events import Messaged, MessagesRead, actor_of
from forkyard.presence.tables import messages
from forkyard.presence.texts import check_size
from forkyard.system.errors import BadInputError


def send_message(ledger: Ledger, agent: str, text: str) -> None:
    """It is kept until the agent next waits, over any number of connections."""
    if not text.strip():
        raise BadInputError("The message is empty. Type what the agent should be told.")
    check_size(text)
    ledger.append(Messaged(text=text), agent, actor=USER, durable=True)


def unread_messages(db: Connection, agent: str) -> list[str]:
    query = select(messages.c.text).where(messages.c.agent == agent).order_by(messages.c.seq)
    return list(db.scalars(query))


def take_messages(ledger: Ledger, agent: str) -> list[str]:
    """Each message is taken once, in order."""
    with ledger.write() as tx:
        if texts := unread_messages(tx.db, agent):
            tx.append(MessagesRead(), agent, actor=actor_of(agent))
    return texts
