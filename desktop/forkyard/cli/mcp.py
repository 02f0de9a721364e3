"""`forkyard mcp`. It imports no database, as it must answer its handshake first."""

import anyio
import click

from forkyard.api.values.tools import check_name
from forkyard.mcp.server import AgentServer

commands = click.Group()


@commands.command("mcp")
@click.option("--agent", required=True, metavar="NAME", help="The name to show for the caller.")
@click.option("--project", "project_id", hidden=True)
@click.option("--lead", is_flag=True, hidden=True)
@click.option("--goal", "goal_id", hidden=True)
def mcp_command(agent: str, project_id: str | None, lead: bool, goal_id: str | None) -> None:
    """Serve the tools brief, status, ask and wait to an agent, over stdio."""
    check_name(agent)
    anyio.run(lambda: AgentServer(agent, project_id).serve(lead=lead, goal_id=goal_id))
