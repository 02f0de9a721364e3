"""Going back to an earlier message of a run, and returning to what was dropped."""

from forkyard.api.requests import request
from forkyard.commands import table
from forkyard.runs.rewind import versions
from forkyard.runs.rewind.versions import Message as Message
from forkyard.runs.rewind.versions import Version as Version

messages = request(versions.messages_of)
dropped = request(versions.dropped_versions)
rewind = request(table.REWIND.perform)
return_to = request(table.RETURN.perform)
