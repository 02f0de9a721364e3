ALTER TABLE seats ADD COLUMN handoff_model TEXT;

ALTER TABLE seats ADD COLUMN handoff_effort TEXT;
