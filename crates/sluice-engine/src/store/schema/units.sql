CREATE TABLE links (
    unit TEXT PRIMARY KEY,
    link TEXT NOT NULL -- JSON: what the pull request or thread last reported
) WITHOUT ROWID;

CREATE TABLE items (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    unit       TEXT NOT NULL,
    key        TEXT NOT NULL,
    ask        TEXT NOT NULL, -- JSON
    overruled  INTEGER NOT NULL DEFAULT 0,
    changed_at INTEGER NOT NULL,
    UNIQUE (unit, key)
);

CREATE TABLE tasks (
    id               TEXT NOT NULL UNIQUE, -- the rowid keeps them in the order they were made
    title            TEXT NOT NULL,
    notes            TEXT NOT NULL,
    state            TEXT NOT NULL,
    captured_by_user INTEGER NOT NULL,
    clarified        INTEGER NOT NULL,
    repo             TEXT NOT NULL,
    props            TEXT NOT NULL, -- JSON
    units            TEXT NOT NULL, -- JSON
    wake             TEXT,          -- JSON
    merged_into      TEXT,
    created_at       INTEGER NOT NULL,
    changed_at       INTEGER NOT NULL,
    moved_at         INTEGER NOT NULL,
    closed           INTEGER NOT NULL
);
CREATE INDEX tasks_by_state ON tasks (state);
CREATE INDEX sleeping_tasks ON tasks (id) WHERE wake IS NOT NULL;
CREATE INDEX linked_tasks ON tasks (id) WHERE units != '[]' AND NOT closed;
CREATE INDEX tasks_by_owner ON tasks (props ->> '$.owner.value', created_at, id) WHERE props ->> '$.owner.value' IS NOT NULL;
CREATE INDEX tasks_by_asker ON tasks (props ->> '$.asker.value', created_at, id) WHERE props ->> '$.asker.value' IS NOT NULL;

-- tasks.units, the other way round.
CREATE TABLE task_units (
    unit TEXT NOT NULL,
    task TEXT NOT NULL,
    PRIMARY KEY (unit, task)
) WITHOUT ROWID;
CREATE INDEX units_of_task ON task_units (task);

-- Each pair is stored both ways round.
CREATE TABLE task_pairs (
    task     TEXT NOT NULL,
    other    TEXT NOT NULL,
    relation TEXT NOT NULL,
    at       INTEGER NOT NULL,
    PRIMARY KEY (task, other, relation)
) WITHOUT ROWID;

CREATE TABLE task_merges (
    task TEXT PRIMARY KEY, -- the one that was taken
    undo TEXT NOT NULL     -- JSON: what `split` gives back
) WITHOUT ROWID;

CREATE TABLE workspaces (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    path       TEXT NOT NULL UNIQUE,
    role       TEXT NOT NULL,
    main       INTEGER NOT NULL,
    repo       TEXT NOT NULL,
    pull       TEXT,
    task       TEXT,
    branch     TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    inspection TEXT -- JSON: what git last said of it
);

CREATE TABLE turns (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    unit             TEXT NOT NULL,
    seq              INTEGER NOT NULL,
    intent           TEXT NOT NULL,
    stage            TEXT NOT NULL,
    headless         INTEGER NOT NULL,
    guidance         TEXT NOT NULL,
    workflow         TEXT,
    chain            TEXT NOT NULL,
    head             TEXT NOT NULL,
    repo             TEXT NOT NULL,
    closes_when_done INTEGER NOT NULL,
    state            TEXT NOT NULL,
    outcome          TEXT NOT NULL,
    workspace        INTEGER,
    run              INTEGER,
    gate             INTEGER,
    sent_at          INTEGER NOT NULL,
    moved_at         INTEGER NOT NULL,
    session          INTEGER,                  -- the last one that it worked in
    question         TEXT NOT NULL DEFAULT '',
    answer           TEXT NOT NULL DEFAULT '',
    owner            TEXT,                     -- JSON: the process that works on it
    awaited          TEXT NOT NULL DEFAULT '[]', -- JSON: the gates that it waits at while it is asked
    setup            TEXT,                     -- JSON: its folder and prompt, the same each time it is taken up
    UNIQUE (unit, seq)
);
CREATE INDEX open_turns ON turns (id) WHERE state IN ('sent', 'started', 'asked');
CREATE INDEX owned_turns ON turns (id) WHERE owner IS NOT NULL;
CREATE INDEX turns_by_time ON turns (sent_at);
CREATE INDEX turns_by_run ON turns (run);
CREATE INDEX turns_by_session ON turns (session);
CREATE INDEX turns_by_workspace ON turns (workspace);

CREATE INDEX open_gates_of_unit ON gates (unit) WHERE status = 'open';
