"""Tokens, costs and days. It imports no database."""

from forkyard.usage.amounts import DASH, Cost, cost_notes, exact_count, short_count, sum_costs
from forkyard.usage.days import Step, first_day, steps_between, zone_named
