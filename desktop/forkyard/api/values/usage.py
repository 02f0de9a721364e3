"""Tokens, costs and limits."""

from forkyard.importers.ostraka.importer import ImportResult
from forkyard.usage.amounts import DASH, Cost, cost_notes, short_count, sum_costs
from forkyard.usage.days import Step, first_day, steps_between
from forkyard.usage.export import as_csv
from forkyard.usage.quota import Quota
from forkyard.usage.report import COLUMNS, Amount, Grouping, Report, sum_amounts
from forkyard.usage.transcripts.store import Imported
