INSERT OR IGNORE INTO outdated_sessions
SELECT DISTINCT session FROM transcript_sums WHERE backend IN ('claude', 'codex');

DELETE FROM transcript_files;
