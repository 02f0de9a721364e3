ALTER TABLE runs ADD COLUMN goal_id TEXT;

CREATE INDEX runs_by_goal ON runs (goal_id);
CREATE INDEX runs_imported ON runs (position) WHERE origin != 'forkyard';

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

ALTER TABLE forks ADD COLUMN is_sandboxed BOOLEAN DEFAULT '0' NOT NULL;

ALTER TABLE asks ADD COLUMN reason TEXT DEFAULT '' NOT NULL;

ALTER TABLE asks ADD COLUMN leaves_sandbox BOOLEAN DEFAULT '0' NOT NULL;

CREATE INDEX asks_by_run ON asks (run_id);

ALTER TABLE permission_rules ADD COLUMN is_prefix BOOLEAN DEFAULT '0' NOT NULL;

ALTER TABLE permission_rules ADD COLUMN run_id TEXT;

DROP INDEX rules_by_request;

CREATE INDEX rules_by_tool ON permission_rules (project_id, tool);

ALTER TABLE runs ADD COLUMN seen_at FLOAT;

ALTER TABLE forks ADD COLUMN is_resting BOOLEAN DEFAULT '0' NOT NULL;

CREATE TABLE goals (
	id TEXT NOT NULL,
	project_id TEXT NOT NULL,
	text TEXT NOT NULL,
	state TEXT NOT NULL,
	branch TEXT NOT NULL,
	target TEXT,
	base_commit TEXT NOT NULL,
	"plan" TEXT NOT NULL,
	budget_usd FLOAT,
	agreed_in_advance BOOLEAN NOT NULL,
	created_at FLOAT NOT NULL,
	review_run TEXT,
	reviews INTEGER NOT NULL,
	seen_seq INTEGER NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE goal_tasks (
	goal_id TEXT NOT NULL,
	name TEXT NOT NULL,
	position INTEGER NOT NULL,
	prompt TEXT NOT NULL,
	"after" JSON NOT NULL,
	author TEXT,
	run_id TEXT,
	is_skipped BOOLEAN NOT NULL,
	PRIMARY KEY (goal_id, name)
);
