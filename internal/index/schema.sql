CREATE TABLE IF NOT EXISTS progress (only INTEGER PRIMARY KEY, seq INTEGER NOT NULL, state_hash TEXT NOT NULL);

-- The few combinations that searches filter by. Any mix of filters then reads only the rows that it returns.
CREATE TABLE IF NOT EXISTS facets (
    id INTEGER PRIMARY KEY, tool TEXT NOT NULL, principal TEXT NOT NULL, status TEXT NOT NULL, effect INTEGER NOT NULL,
    UNIQUE (tool, principal, status, effect)
);

-- since is when the action last began to wait or to run, and asked lists the rules that held it.
CREATE TABLE IF NOT EXISTS actions (
    id TEXT PRIMARY KEY, facet INTEGER NOT NULL, session TEXT NOT NULL, opened INTEGER NOT NULL, since INTEGER NOT NULL, asked TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS actions_by_facet ON actions (facet, id);
CREATE INDEX IF NOT EXISTS actions_by_session ON actions (session, id, facet);

-- The start of each hash in the records, and the short form of each id.
CREATE TABLE IF NOT EXISTS names (name BLOB NOT NULL, action TEXT NOT NULL, PRIMARY KEY (name, action)) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS tallies (
    grain INTEGER NOT NULL, start INTEGER NOT NULL, metric TEXT NOT NULL, label TEXT NOT NULL, count INTEGER NOT NULL, total REAL NOT NULL,
    PRIMARY KEY (grain, start, metric, label)
) WITHOUT ROWID;
