from tests.seats.conftest import no_mcp  # noqa: F401
