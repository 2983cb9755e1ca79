-- What sweeps remember.

CREATE TABLE plan_items (
    id       TEXT NOT NULL UNIQUE, -- a digest of the workflow, the unit and the key
    workflow TEXT NOT NULL,
    unit     TEXT NOT NULL,
    planned  TEXT NOT NULL,        -- JSON: its cause and marks, as they were when it was planned
    standing TEXT NOT NULL,        -- JSON: its status, which each sweep decides anew
    progress TEXT NOT NULL,        -- JSON: how far its run got
    consent  TEXT                  -- JSON: a person's approval
);
CREATE INDEX plan_items_of_unit ON plan_items (unit);

-- The ids of the items that ran or were dismissed. They are kept for good, since they are what prevents a repeat.
CREATE TABLE spent_keys (
    unit   TEXT NOT NULL,
    id     BLOB NOT NULL,
    ending TEXT NOT NULL,
    at     INTEGER NOT NULL,
    PRIMARY KEY (unit, id)
) WITHOUT ROWID;

CREATE TABLE marks (unit TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (unit, name)) WITHOUT ROWID;

-- What limits count.
CREATE TABLE workflow_runs (workflow TEXT NOT NULL, unit TEXT NOT NULL, item BLOB NOT NULL, at INTEGER NOT NULL);
CREATE INDEX workflow_runs_by_time ON workflow_runs (workflow, at);
CREATE INDEX workflow_runs_of_unit ON workflow_runs (workflow, unit, at);

CREATE INDEX events_of_workflow ON events (key, id) WHERE kind GLOB 'workflow_*';
CREATE INDEX gates_with_windows ON gates (release_at) WHERE status = 'open' AND release_at IS NOT NULL;

-- How far each workflow has followed the event log and the clock. The row with no name is the last sweep's.
CREATE TABLE cursors (workflow TEXT PRIMARY KEY, event INTEGER NOT NULL, time INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE pauses (scope TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE polls (provider TEXT PRIMARY KEY, health TEXT NOT NULL) WITHOUT ROWID;
