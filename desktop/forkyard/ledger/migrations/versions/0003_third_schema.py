"""What the third format adds to the second."""

from alembic import op

from forkyard.ledger.versions import statements_of

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for statement in statements_of(revision):
        op.get_bind().exec_driver_sql(statement)
