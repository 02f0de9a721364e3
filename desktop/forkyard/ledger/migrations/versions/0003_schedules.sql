CREATE TABLE schedules (
    name TEXT NOT NULL PRIMARY KEY,
    "trigger" TEXT NOT NULL,
    zone TEXT NOT NULL,
    added_at FLOAT NOT NULL,
    since FLOAT NOT NULL,
    resumed_seq INTEGER NOT NULL,
    is_paused BOOLEAN NOT NULL,
    problem TEXT
);

CREATE TABLE firings (
    seq INTEGER NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    at FLOAT NOT NULL,
    run_id TEXT,
    problem TEXT,
    issue INTEGER,
    labelling TEXT
);

CREATE INDEX firings_by_name ON firings (name, seq);

CREATE INDEX firings_by_run ON firings (run_id);
