-- What was read from Slack. Each `value` is JSON.

CREATE TABLE slack_account (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID; -- one row
CREATE TABLE slack_watches (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE slack_users   (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE slack_members (key TEXT PRIMARY KEY, value TEXT NOT NULL);               -- by conversation

CREATE TABLE slack_threads (
    key     TEXT PRIMARY KEY, -- the unit
    last_at INTEGER NOT NULL,
    to_read INTEGER NOT NULL, -- 0: its asks are known; 1: it has news; 2: it is backlog that no model has read
    outline TEXT NOT NULL,    -- JSON: without the words, which a sweep does not need
    value   TEXT NOT NULL
);
CREATE INDEX slack_threads_by_time ON slack_threads (last_at);
CREATE INDEX slack_threads_to_read ON slack_threads (to_read) WHERE to_read > 0;
