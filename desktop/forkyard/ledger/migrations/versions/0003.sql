INSERT OR IGNORE INTO outdated_sessions
SELECT DISTINCT session FROM transcript_sums WHERE backend IN ('claude', 'codex');

DELETE FROM transcript_files;

ALTER TABLE seats RENAME COLUMN swap_reason TO handoff_reason;

ALTER TABLE seats RENAME COLUMN swap_backend TO handoff_backend;

ALTER TABLE seats RENAME COLUMN swap_note TO handoff_note;

ALTER TABLE handoffs RENAME COLUMN swap TO event;

ALTER TABLE runs DROP COLUMN starter_pid;

ALTER TABLE runs DROP COLUMN starter_started;
