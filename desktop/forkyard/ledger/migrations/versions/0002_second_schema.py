"""What the second format adds to the first."""

from alembic import op

from forkyard.ledger.versions import statements_of

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for statement in statements_of(revision):
        op.get_bind().exec_driver_sql(statement)
