CREATE TABLE alert_cursor (seq INTEGER NOT NULL);

INSERT INTO alert_cursor SELECT coalesce(max(seq), 0) FROM events;

CREATE TABLE alerted (topic TEXT NOT NULL PRIMARY KEY, cause TEXT NOT NULL);

CREATE TABLE alert_outbox (
    target TEXT NOT NULL,
    topic TEXT NOT NULL,
    cause TEXT NOT NULL,
    at FLOAT NOT NULL,
    due_at FLOAT NOT NULL,
    tries INTEGER NOT NULL,
    PRIMARY KEY (target, topic)
);
