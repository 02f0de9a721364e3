ALTER TABLE runs ADD COLUMN goal_id TEXT;

CREATE INDEX runs_by_goal ON runs (goal_id);

ALTER TABLE forks ADD COLUMN reviewed_commit TEXT;

ALTER TABLE forks ADD COLUMN made_ignored JSON DEFAULT '[]' NOT NULL;

CREATE TABLE merge_queue (
	run_id TEXT NOT NULL,
	project_id TEXT NOT NULL,
	position INTEGER NOT NULL,
	state TEXT NOT NULL,
	step TEXT DEFAULT '' NOT NULL,
	fixes INTEGER DEFAULT '0' NOT NULL,
	request TEXT NOT NULL,
	PRIMARY KEY (run_id)
);

CREATE TABLE landings (
	project_id TEXT NOT NULL,
	intent TEXT NOT NULL,
	PRIMARY KEY (project_id)
);
