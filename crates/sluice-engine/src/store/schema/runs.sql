CREATE TABLE runs (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    project    TEXT NOT NULL,
    name       TEXT NOT NULL,
    folder     TEXT NOT NULL,
    identity   TEXT NOT NULL,    -- JSON: the pipeline and required values that it was started with
    invocation TEXT NOT NULL,    -- JSON: its latest arguments
    writer     TEXT NOT NULL,    -- names this row in the manifest
    unit       TEXT,             -- for a turn
    status     TEXT NOT NULL,
    owner      TEXT,             -- JSON: the process that holds it
    stopping   INTEGER NOT NULL,
    heard      INTEGER NOT NULL DEFAULT 0, -- how many of its gates were decided when it last looked
    spending   TEXT NOT NULL,    -- JSON
    summary    TEXT NOT NULL,    -- JSON
    manifest   TEXT,             -- JSON: the file's stamp, while it says what the store does
    started_at INTEGER NOT NULL,
    ended_at   INTEGER,
    UNIQUE (project, name)
);
CREATE INDEX runs_by_time ON runs (started_at);
CREATE INDEX owned_runs ON runs (project) WHERE owner IS NOT NULL;
CREATE INDEX waiting_runs ON runs (id) WHERE status IN ('waiting', 'failed') AND unit IS NULL;

CREATE TABLE graphs (
    run    INTEGER PRIMARY KEY,
    digest TEXT NOT NULL,
    shapes TEXT NOT NULL -- JSON
);

-- A node that nothing has happened to has no row.
CREATE TABLE nodes (
    run    INTEGER NOT NULL,
    node   TEXT NOT NULL,
    record TEXT NOT NULL, -- JSON, as in the manifest
    UNIQUE (run, node)
);

-- The run that last took each output.
CREATE TABLE claims (
    project TEXT NOT NULL,
    path    TEXT NOT NULL,
    run     INTEGER NOT NULL,
    PRIMARY KEY (project, path)
) WITHOUT ROWID;

CREATE TABLE attempts (
    id         INTEGER PRIMARY KEY,
    run        INTEGER NOT NULL,
    node       TEXT NOT NULL,
    number     INTEGER NOT NULL, -- names its prompt and transcript
    model      TEXT NOT NULL,
    why        TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at   INTEGER,
    rate       REAL,
    tokens     INTEGER NOT NULL DEFAULT 0,
    cost       REAL NOT NULL DEFAULT 0,
    action     TEXT,             -- its last one or, once it has ended badly, why
    process    TEXT              -- JSON, while it runs
);
CREATE INDEX attempts_of_run ON attempts (run);
