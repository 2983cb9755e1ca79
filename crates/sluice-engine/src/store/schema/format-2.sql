-- What each open task could share with another, by the tasks' age. It is derived from `tasks` and `items`.
CREATE TABLE task_ties (
    tie        TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    task       TEXT NOT NULL,
    PRIMARY KEY (tie, created_at, task)
) WITHOUT ROWID;
CREATE INDEX ties_of_task ON task_ties (task);
DROP INDEX linked_tasks;
DROP INDEX tasks_by_owner;
DROP INDEX tasks_by_asker;

CREATE INDEX partings ON task_pairs (task, other, at) WHERE relation = 'apart';
CREATE INDEX gates_of_node ON gates (subject) WHERE run IS NOT NULL;
CREATE INDEX workspaces_of_pull ON workspaces (pull);
CREATE INDEX workspaces_of_task ON workspaces (task);
