CREATE TABLE agent_holds (
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    process TEXT NOT NULL,
    waits INTEGER NOT NULL,
    status_at FLOAT,
    PRIMARY KEY (id)
);

CREATE TABLE agent_messages (
    seq INTEGER NOT NULL,
    agent TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (seq)
);

CREATE INDEX ix_agent_messages_agent ON agent_messages (agent);

CREATE TABLE agents (
    agent TEXT NOT NULL,
    backend TEXT,
    project_id TEXT,
    run_id TEXT,
    seat TEXT,
    requested_at FLOAT,
    fill_tokens INTEGER,
    fill_window INTEGER,
    at_percent INTEGER,
    PRIMARY KEY (agent)
);

CREATE INDEX ix_agents_run_id ON agents (run_id);

CREATE TABLE asks (
    id TEXT NOT NULL,
    seq INTEGER NOT NULL,
    agent TEXT NOT NULL,
    process TEXT NOT NULL,
    project_id TEXT,
    run_id TEXT,
    kind TEXT NOT NULL,
    tool TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL,
    options JSON NOT NULL,
    at FLOAT NOT NULL,
    closed_at FLOAT,
    decision TEXT,
    text TEXT,
    PRIMARY KEY (id)
);

CREATE INDEX open_asks ON asks (seq) WHERE closed_at IS NULL;

CREATE TABLE events (
    seq INTEGER NOT NULL,
    at FLOAT NOT NULL,
    kind TEXT NOT NULL,
    actor TEXT NOT NULL,
    subject TEXT NOT NULL,
    session TEXT,
    payload TEXT NOT NULL,
    PRIMARY KEY (seq)
);

CREATE INDEX events_by_actor ON events (actor, seq);

CREATE INDEX events_by_kind ON events (kind, seq);

CREATE INDEX events_by_subject ON events (subject, seq);

CREATE TABLE fork_byproducts (
    fork_id TEXT NOT NULL,
    path TEXT NOT NULL,
    original TEXT,
    altered TEXT,
    PRIMARY KEY (fork_id, path)
);

CREATE TABLE fork_conflicts (
    project_id TEXT NOT NULL,
    fork_id TEXT NOT NULL,
    other_id TEXT NOT NULL,
    paths JSON NOT NULL,
    PRIMARY KEY (fork_id, other_id)
);

CREATE TABLE fork_snapshots (
    id TEXT NOT NULL,
    fork_id TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    at FLOAT NOT NULL,
    PRIMARY KEY (id)
);

CREATE INDEX fork_snapshots_by_fork ON fork_snapshots (fork_id);

CREATE TABLE forks (
    id TEXT NOT NULL,
    seq INTEGER NOT NULL,
    name TEXT NOT NULL,
    project_id TEXT NOT NULL,
    provider TEXT NOT NULL,
    path TEXT NOT NULL,
    host TEXT,
    status TEXT NOT NULL,
    owner TEXT,
    run_id TEXT,
    base_commit TEXT NOT NULL,
    dirty_commit TEXT,
    branch TEXT NOT NULL,
    source_branch TEXT,
    source_commit TEXT NOT NULL,
    created_at FLOAT NOT NULL,
    warnings JSON NOT NULL,
    port INTEGER NOT NULL,
    session_id TEXT,
    is_scratch BOOLEAN NOT NULL,
    is_set_up BOOLEAN NOT NULL,
    tree_before_setup TEXT,
    frozen_tree TEXT,
    saved_at FLOAT NOT NULL,
    merged_commit TEXT,
    merged_tree TEXT,
    merged_into TEXT,
    snapshot_id TEXT,
    snapshot_is_latest BOOLEAN NOT NULL,
    PRIMARY KEY (id)
);

CREATE INDEX forks_by_project ON forks (project_id, seq);

CREATE INDEX forks_by_run ON forks (run_id);

CREATE INDEX forks_by_status ON forks (status, seq);

CREATE TABLE handoffs (
    seat TEXT NOT NULL,
    at FLOAT NOT NULL,
    to_session TEXT NOT NULL,
    seq INTEGER NOT NULL,
    successor TEXT,
    swap TEXT NOT NULL,
    PRIMARY KEY (seat, at, to_session)
);

CREATE TABLE pauses (
    agent TEXT NOT NULL,
    paused BOOLEAN NOT NULL,
    PRIMARY KEY (agent)
);

CREATE TABLE permission_rules (
    id TEXT NOT NULL,
    project_id TEXT NOT NULL,
    tool TEXT NOT NULL,
    detail TEXT NOT NULL,
    at FLOAT NOT NULL,
    PRIMARY KEY (id)
);

CREATE UNIQUE INDEX rules_by_request ON permission_rules (project_id, tool, detail);

CREATE TABLE presence (
    agent TEXT NOT NULL,
    state TEXT NOT NULL,
    since FLOAT NOT NULL,
    status_state TEXT,
    status_text TEXT,
    status_task TEXT,
    status_at FLOAT,
    PRIMARY KEY (agent)
);

CREATE INDEX presence_by_state ON presence (state, since);

CREATE TABLE projects (
    id TEXT NOT NULL,
    path TEXT NOT NULL,
    org TEXT NOT NULL,
    name TEXT NOT NULL,
    added_at FLOAT NOT NULL,
    trusted_digest TEXT,
    PRIMARY KEY (id),
    UNIQUE (path)
);

CREATE TABLE reported_usage (
    request INTEGER NOT NULL,
    backend TEXT NOT NULL,
    at FLOAT NOT NULL,
    model TEXT,
    session TEXT,
    run TEXT,
    project TEXT,
    role TEXT NOT NULL,
    band INTEGER NOT NULL,
    input INTEGER,
    output INTEGER,
    cache_read INTEGER,
    cache_write INTEGER,
    total INTEGER,
    approximate BOOLEAN NOT NULL,
    cost_usd FLOAT,
    PRIMARY KEY (request, backend)
);

CREATE INDEX reported_usage_by_run ON reported_usage (run);

CREATE INDEX reported_usage_by_session ON reported_usage (session);

CREATE INDEX reported_usage_by_time ON reported_usage (at);

CREATE TABLE run_plans (
    id TEXT NOT NULL,
    "plan" TEXT NOT NULL,
    prompt TEXT NOT NULL,
    PRIMARY KEY (id)
);

CREATE VIRTUAL TABLE run_search USING fts5(words, tokenize='trigram');

CREATE VIRTUAL TABLE run_search_places USING fts5vocab(run_search, instance);

CREATE TABLE runs (
    position INTEGER NOT NULL,
    id TEXT NOT NULL,
    project_id TEXT,
    origin TEXT DEFAULT 'forkyard' NOT NULL,
    title TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    detail TEXT DEFAULT '' NOT NULL,
    step TEXT,
    author TEXT NOT NULL,
    reviewer TEXT,
    model TEXT,
    created_at FLOAT NOT NULL,
    updated_at FLOAT NOT NULL,
    claimed_at FLOAT,
    ended_at FLOAT,
    work_seconds FLOAT,
    attempt INTEGER DEFAULT '0' NOT NULL,
    approved_attempt INTEGER,
    planning BOOLEAN DEFAULT '0' NOT NULL,
    archived BOOLEAN DEFAULT '0' NOT NULL,
    fork_id TEXT,
    base_commit TEXT,
    target TEXT,
    tree TEXT,
    "commit" TEXT,
    branch TEXT,
    files INTEGER,
    added INTEGER,
    removed INTEGER,
    checks TEXT DEFAULT '[]' NOT NULL,
    check_count INTEGER DEFAULT '0' NOT NULL,
    race TEXT,
    after_run TEXT,
    queue_order FLOAT DEFAULT '0' NOT NULL,
    remote BOOLEAN DEFAULT '0' NOT NULL,
    host TEXT,
    worker TEXT,
    starter_pid INTEGER,
    starter_started FLOAT,
    limited_backend TEXT,
    resume_at FLOAT,
    PRIMARY KEY (position),
    UNIQUE (id)
);

CREATE INDEX runs_by_fork ON runs (fork_id);

CREATE INDEX runs_by_project ON runs (project_id, archived, position);

CREATE INDEX runs_by_race ON runs (race);

CREATE INDEX runs_by_status ON runs (status);

CREATE TABLE seat_prompts (
    seq INTEGER NOT NULL,
    seat TEXT NOT NULL,
    origin TEXT NOT NULL,
    state TEXT NOT NULL,
    session TEXT,
    transcript_size INTEGER,
    attachments TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (seq)
);

CREATE INDEX seat_prompts_by_state ON seat_prompts (seat, state);

CREATE TABLE seats (
    id TEXT NOT NULL,
    project_id TEXT NOT NULL,
    label TEXT NOT NULL,
    role TEXT NOT NULL,
    agent TEXT NOT NULL,
    run_id TEXT,
    task TEXT NOT NULL,
    backend TEXT NOT NULL,
    model TEXT,
    effort TEXT,
    opened_at FLOAT NOT NULL,
    holder TEXT,
    occupant TEXT,
    transcript_path TEXT,
    fill_tokens INTEGER,
    fill_window INTEGER,
    starting_tokens INTEGER,
    compacted BOOLEAN NOT NULL,
    failure TEXT,
    swap_reason TEXT,
    swap_backend TEXT,
    swap_note TEXT,
    PRIMARY KEY (id)
);

CREATE INDEX seats_by_project ON seats (project_id, opened_at);

CREATE INDEX seats_by_run ON seats (run_id);

CREATE TABLE sessions (
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    started FLOAT NOT NULL,
    ended FLOAT,
    PRIMARY KEY (id)
);

CREATE INDEX sessions_by_agent ON sessions (agent, ended);

CREATE TABLE transcript_files (
    path TEXT NOT NULL,
    stamp TEXT NOT NULL,
    position INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    state TEXT NOT NULL,
    skipped INTEGER NOT NULL,
    PRIMARY KEY (path)
);

CREATE TABLE transcript_requests (
    request INTEGER NOT NULL,
    sum INTEGER NOT NULL,
    input INTEGER,
    output INTEGER,
    cache_read INTEGER,
    cache_write INTEGER,
    cache_write_1h INTEGER,
    PRIMARY KEY (request)
);

CREATE TABLE transcript_sums (
    id INTEGER NOT NULL,
    at INTEGER NOT NULL,
    backend TEXT NOT NULL,
    session TEXT NOT NULL,
    model TEXT,
    folder TEXT,
    band INTEGER NOT NULL,
    input INTEGER,
    output INTEGER,
    cache_read INTEGER,
    cache_write INTEGER,
    cache_write_1h INTEGER,
    cost_usd FLOAT,
    PRIMARY KEY (id)
);
