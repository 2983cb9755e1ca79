-- Single model calls: extraction, `classify` and the brief.

CREATE TABLE model_calls (purpose TEXT NOT NULL, at INTEGER NOT NULL);
CREATE INDEX model_calls_by_time ON model_calls (purpose, at);

-- The key is a digest of all that the question depended on. A brief that could not be made holds the reason.
CREATE TABLE answers (key TEXT PRIMARY KEY, answer TEXT NOT NULL) WITHOUT ROWID;

-- Each unit's latest answer to each asker: a workflow, or the brief.
CREATE TABLE latest_answers (
    asker TEXT NOT NULL,
    unit  TEXT NOT NULL,
    key   TEXT NOT NULL,
    PRIMARY KEY (asker, unit)
) WITHOUT ROWID;
