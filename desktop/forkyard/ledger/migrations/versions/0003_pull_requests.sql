ALTER TABLE runs ADD COLUMN pull_state TEXT;

ALTER TABLE runs ADD COLUMN pull_words TEXT DEFAULT '' NOT NULL;

ALTER TABLE runs ADD COLUMN pull_needs_you BOOLEAN DEFAULT '0' NOT NULL;

CREATE INDEX runs_by_pull_state ON runs (pull_state) WHERE pull_state IS NOT NULL;
