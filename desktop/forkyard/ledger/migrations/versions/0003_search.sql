CREATE VIRTUAL TABLE search_texts USING fts5(text, tokenize='unicode61 remove_diacritics 2');

-- A search looks into every segment of the index, so they are merged as soon as there are two.
INSERT INTO search_texts (search_texts, rank) VALUES ('automerge', 2);

CREATE VIRTUAL TABLE search_texts_terms USING fts5vocab(search_texts, instance);

CREATE TABLE search_places (
    seq INTEGER NOT NULL,
    at FLOAT NOT NULL,
    subject TEXT NOT NULL,
    run_id TEXT,
    part TEXT NOT NULL,
    PRIMARY KEY (seq)
);

CREATE INDEX search_places_by_part ON search_places (subject, part);

CREATE INDEX search_places_by_run ON search_places (run_id);

CREATE TABLE search_progress (
    seq INTEGER NOT NULL,
    PRIMARY KEY (seq)
);
