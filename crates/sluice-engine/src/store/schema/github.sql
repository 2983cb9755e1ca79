CREATE TABLE pulls (
    unit          TEXT PRIMARY KEY,             -- from the name that it was first seen under
    node          TEXT NOT NULL UNIQUE,
    slug          TEXT NOT NULL COLLATE NOCASE, -- its name now
    ended_at      INTEGER,
    read_at       INTEGER NOT NULL,
    pulse         TEXT NOT NULL,
    named         INTEGER NOT NULL,
    missing_since INTEGER,
    tracked       TEXT NOT NULL                 -- JSON
);
CREATE INDEX pulls_by_slug ON pulls (slug);
CREATE INDEX pulls_by_end ON pulls (ended_at);

CREATE TABLE github_account (
    id        INTEGER PRIMARY KEY CHECK (id = 1),
    view      TEXT NOT NULL,
    baseline  INTEGER NOT NULL,
    polled_at INTEGER NOT NULL
);
