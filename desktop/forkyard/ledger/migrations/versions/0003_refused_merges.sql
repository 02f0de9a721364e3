CREATE TABLE refused_merges (
	run_id TEXT NOT NULL,
	why TEXT NOT NULL,
	PRIMARY KEY (run_id)
);

INSERT INTO refused_merges
SELECT subject, why FROM (
	SELECT subject, kind, max(seq),
		CASE WHEN json_valid(payload) THEN json_extract(payload, '$.why') END AS why
	FROM events WHERE kind IN ('run.merge_left', 'run.merge_queued', 'run.queued') GROUP BY subject
) WHERE kind = 'run.merge_left' AND why != 'withdrawn';
