-- Times are milliseconds since 1970.

CREATE TABLE events (
    id    INTEGER PRIMARY KEY AUTOINCREMENT, -- never reused, since cursors and keys hold it
    kind  TEXT NOT NULL,
    unit  TEXT NOT NULL,
    key   TEXT NOT NULL,
    data  TEXT NOT NULL,
    chain TEXT NOT NULL, -- JSON: the workflows that caused it, oldest first
    at    INTEGER NOT NULL
);
CREATE INDEX events_of_unit ON events (unit, id);
CREATE INDEX events_of_kind ON events (unit, kind) WHERE kind NOT GLOB 'workflow_*';

CREATE TABLE gates (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    kind        TEXT NOT NULL,
    name        TEXT NOT NULL,
    subject     TEXT NOT NULL, -- what it decides, in its opener's own spelling
    version     TEXT NOT NULL, -- a digest of what the person is shown
    ask         TEXT NOT NULL,
    intents     TEXT NOT NULL, -- JSON
    run         INTEGER,
    unit        TEXT,
    workflow    TEXT,
    chain       TEXT NOT NULL,
    release_at  INTEGER,       -- the end of a delay
    opened_at   INTEGER NOT NULL,
    status      TEXT NOT NULL,
    intent      TEXT,
    text        TEXT,
    resolved_at INTEGER
);
CREATE UNIQUE INDEX open_gates ON gates (subject) WHERE status = 'open';
CREATE INDEX gates_of_run ON gates (run) WHERE run IS NOT NULL;

CREATE TABLE ledger (
    at        INTEGER NOT NULL,
    run       INTEGER,          -- absent for a single model call
    node      TEXT NOT NULL,    -- or what that call was for
    model     TEXT NOT NULL,
    tokens    INTEGER NOT NULL,
    cost      REAL NOT NULL,
    automatic INTEGER NOT NULL  -- a workflow started it
);
CREATE INDEX ledger_by_time ON ledger (at);

CREATE TABLE sessions (
    id          INTEGER PRIMARY KEY,
    run         INTEGER NOT NULL,
    node        TEXT NOT NULL,
    name        TEXT NOT NULL,
    agent       TEXT NOT NULL,
    runtime_id  TEXT,
    directory   TEXT NOT NULL,
    state       TEXT NOT NULL,
    owner       TEXT,             -- JSON: the sluice process, while an attempt runs
    process     TEXT,             -- JSON: the agent's, likewise
    started_at  INTEGER NOT NULL,
    progress_at INTEGER NOT NULL,
    idle_since  INTEGER,
    follower    TEXT,             -- JSON: the last `sluice logs -f`
    misses      INTEGER NOT NULL DEFAULT 0 -- sweeps in a row that found no process
);
CREATE INDEX open_sessions ON sessions (directory) WHERE state != 'closed';
CREATE INDEX sessions_by_runtime_id ON sessions (runtime_id) WHERE runtime_id IS NOT NULL;
CREATE INDEX sessions_of_run ON sessions (run, node);
