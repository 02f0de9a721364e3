"""Usage reports, the scorecard, and what reading transcripts found."""

from forkyard.reports.scorecard import HEADINGS, Score, score_columns
from forkyard.usage.export import as_csv
from forkyard.usage.report import COLUMNS, Amount, Grouping, Report, sum_amounts
from forkyard.usage.transcripts.store import Imported
