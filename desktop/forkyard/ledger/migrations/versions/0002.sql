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

CREATE TABLE quota_windows (
	backend TEXT NOT NULL,
	name TEXT NOT NULL,
	minutes INTEGER,
	used_percent FLOAT,
	resets_at FLOAT,
	at FLOAT NOT NULL,
	PRIMARY KEY (backend, name)
);

CREATE TABLE outdated_sessions (
	session TEXT NOT NULL,
	PRIMARY KEY (session)
);

INSERT INTO outdated_sessions
SELECT DISTINCT session FROM transcript_sums WHERE backend IN ('claude', 'codex');

DELETE FROM transcript_files;
