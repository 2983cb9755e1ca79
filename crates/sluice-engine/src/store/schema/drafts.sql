CREATE TABLE drafts (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    marker     TEXT NOT NULL,
    origin     TEXT NOT NULL, -- JSON: who proposed it and what for
    post       TEXT NOT NULL, -- JSON: what a person approves
    progress   TEXT NOT NULL, -- JSON: how far it got
    created_at INTEGER NOT NULL,
    settled_at INTEGER,
    unit       TEXT AS (origin ->> 'unit') STORED,
    workflow   TEXT AS (origin ->> 'workflow') STORED,
    target     TEXT AS (post ->> 'unit') STORED,
    status     TEXT AS (progress ->> 'status') STORED
);
CREATE INDEX unsettled_drafts ON drafts (status) WHERE settled_at IS NULL;
CREATE INDEX drafts_of_unit ON drafts (unit, workflow);
CREATE INDEX direct_drafts ON drafts (id) WHERE post ->> 'direct' IS NOT NULL;
CREATE INDEX drafts_of_target ON drafts (target);
