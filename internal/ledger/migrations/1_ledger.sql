-- One row: what tells this store from any other.
CREATE TABLE store (
    id TEXT NOT NULL,
    key_check TEXT NOT NULL
);

-- The truth: one row for each commit. Every other table is derived from this one.
CREATE TABLE entries (
    seq SERIAL_KEY,
    session TEXT NOT NULL,
    watermark BIGINT NOT NULL,
    action TEXT NOT NULL,
    step BIGINT NOT NULL,
    state_hash BYTES NOT NULL,
    body BYTES NOT NULL,
    payloads BYTES
);
CREATE UNIQUE INDEX entries_by_session ON entries (session, watermark);
CREATE INDEX entries_by_action ON entries (action);

-- Manifests and tool definitions, under the digests by which entries name them.
CREATE TABLE documents (
    digest TEXT PRIMARY KEY,
    body BYTES NOT NULL
);

-- The head of each chain.
CREATE TABLE sessions (
    session TEXT PRIMARY KEY,
    watermark BIGINT NOT NULL,
    state_hash BYTES NOT NULL,
    trail BYTES,
    last_call BIGINT NOT NULL
) KEYED_ONLY;

-- What listings show. Decisions never rest on it.
CREATE TABLE actions (
    id TEXT PRIMARY KEY,
    step BIGINT NOT NULL,
    status TEXT NOT NULL,
    unsettled BIGINT NOT NULL,
    effect BIGINT NOT NULL,
    tool TEXT NOT NULL,
    session TEXT NOT NULL,
    opened BIGINT NOT NULL
) KEYED_ONLY;
CREATE INDEX actions_unsettled ON actions (id) WHERE unsettled = 1;

-- The newest action for each keyed hash of a call. These outlive everything else.
CREATE TABLE claims (
    claim BYTES PRIMARY KEY,
    action TEXT NOT NULL
) KEYED_ONLY;

-- The latest value of each setting, and the epoch that set it.
CREATE TABLE settings (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    value BYTES NOT NULL,
    PRIMARY KEY (kind, name)
);
CREATE INDEX settings_by_epoch ON settings (epoch);

-- What each account has spent, in slices of its budget's window.
CREATE TABLE spending (
    account TEXT NOT NULL,
    slice_end BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    PRIMARY KEY (account, slice_end)
) KEYED_ONLY;

-- Notifications that have yet to be delivered. due is when one may next be tried.
CREATE TABLE outbox (
    action TEXT NOT NULL,
    step BIGINT NOT NULL,
    channel TEXT NOT NULL,
    body BYTES NOT NULL,
    attempts BIGINT NOT NULL,
    due BIGINT NOT NULL,
    PRIMARY KEY (action, step, channel)
);
CREATE INDEX outbox_by_due ON outbox (due);
