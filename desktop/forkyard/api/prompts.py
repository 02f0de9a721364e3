"""The user's saved prompts."""

from forkyard.api.requests import request
from forkyard.runs.start import saved
from forkyard.runs.start.saved import NAME_LIMIT as NAME_LIMIT
from forkyard.runs.start.saved import Options as Options
from forkyard.runs.start.saved import PromptEvent as PromptEvent
from forkyard.runs.start.saved import SavedPrompt as SavedPrompt

listed = request(saved.list_prompts)
get = request(saved.get_prompt)
save = request(saved.save_prompt)
delete = request(saved.delete_prompt)
