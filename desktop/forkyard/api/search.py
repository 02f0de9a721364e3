"""Finding words in all conversations, and in the names of changed files."""

from forkyard.api.requests import request
from forkyard.projects.registry import get_project
from forkyard.search import finding, indexing
from forkyard.search.finding import WORDS_LIMIT as WORDS_LIMIT
from forkyard.search.finding import Found as Found
from forkyard.search.finding import Hit as Hit
from forkyard.search.words import has_word as has_word

find = request(finding.find)
project = request(get_project)
index = request(indexing.catch_up)
index_soon = request(indexing.catch_up_soon)
