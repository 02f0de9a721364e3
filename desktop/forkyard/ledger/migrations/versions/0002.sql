ALTER TABLE runs ADD COLUMN goal_id TEXT;

CREATE INDEX runs_by_goal ON runs (goal_id);
