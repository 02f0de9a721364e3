CREATE TABLE saved_prompts (
    name TEXT NOT NULL,
    prompt TEXT NOT NULL,
    PRIMARY KEY (name)
);
