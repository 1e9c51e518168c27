-- Most rows are one JSON document. The columns beside it are derived, for indexes and searches.

-- +goose Up
CREATE TABLE machines (
    doc TEXT NOT NULL,
    id  TEXT NOT NULL UNIQUE AS (doc ->> 'id') STORED
) STRICT;

CREATE TABLE models (
    doc     TEXT NOT NULL,
    id      TEXT NOT NULL UNIQUE AS (doc ->> 'id') STORED,
    created REAL AS (unixepoch(doc ->> 'created', 'subsec')) STORED
) STRICT;

CREATE TABLE runs (
    doc     TEXT NOT NULL,
    id      TEXT NOT NULL UNIQUE AS (doc ->> 'id') STORED,
    machine TEXT AS (doc ->> 'machine') STORED,
    started REAL AS (unixepoch(doc ->> 'started', 'subsec')) STORED,
    job     TEXT AS (coalesce(doc ->> '$.header.job.name', '')) STORED,
    verdict TEXT AS (coalesce(doc ->> '$.assessment.verdict', '')) STORED,
    good    INT  AS (doc ->> 'good') STORED,
    stored  REAL AS (unixepoch(doc ->> 'stored', 'subsec')) STORED,
    ended   INT  AS (doc ->> 'ended' IS NOT NULL) STORED,
    sealed  INT  AS (doc ->> 'sealed') STORED,
    bytes   INT  AS (doc ->> 'bytes') STORED,
    kept    INT  AS (good OR doc ->> 'trained' OR doc ->> 'alerts' > 0) STORED
) STRICT;
CREATE INDEX runs_by_time ON runs (started);
CREATE INDEX runs_by_machine ON runs (machine, started);
CREATE INDEX runs_by_verdict ON runs (verdict, started);
CREATE INDEX runs_unsealed ON runs (ended, started) WHERE NOT sealed;

-- The samples of a run under way. They become its recording when it ends.
CREATE TABLE chunks (
    id      INTEGER PRIMARY KEY,
    run     TEXT NOT NULL,
    number  INT  NOT NULL,
    samples BLOB NOT NULL
) STRICT;
CREATE INDEX chunks_by_run ON chunks (run, id);

CREATE TABLE alerts (
    doc      TEXT NOT NULL,
    id       TEXT NOT NULL UNIQUE AS (doc ->> 'id') STORED,
    machine  TEXT AS (doc ->> 'machine') STORED,
    run      TEXT AS (doc ->> 'run') STORED,
    incident TEXT AS (doc ->> 'incident') STORED,
    time     REAL AS (doc ->> 'time') STORED,
    state    TEXT AS (doc ->> 'state') STORED,
    pause    TEXT AS (doc ->> 'pause') STORED
) STRICT;
CREATE INDEX alerts_by_time ON alerts (time);
CREATE INDEX alerts_by_machine ON alerts (machine, time);
CREATE INDEX alerts_by_run ON alerts (run, time);
CREATE INDEX alerts_by_incident ON alerts (incident, time);
CREATE INDEX alerts_by_state ON alerts (state, machine);
CREATE INDEX alerts_by_pause ON alerts (pause) WHERE pause IS NOT NULL;

-- The readings that led up to an alert.
CREATE TABLE plots (
    run  TEXT NOT NULL,
    time REAL NOT NULL,
    doc  TEXT NOT NULL,
    UNIQUE (run, time)
) STRICT;

CREATE TABLE notices (
    run TEXT NOT NULL,
    doc TEXT NOT NULL,
    UNIQUE (run, doc)
) STRICT;

CREATE TABLE sinks (
    doc TEXT NOT NULL,
    id  TEXT NOT NULL UNIQUE AS (doc ->> 'id') STORED
) STRICT;

CREATE TABLE outbox (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    sink TEXT NOT NULL,
    doc  TEXT NOT NULL
) STRICT;
CREATE INDEX outbox_by_sink ON outbox (sink, id);

CREATE TABLE tokens (
    hash BLOB NOT NULL UNIQUE,
    doc  TEXT NOT NULL,
    name TEXT NOT NULL UNIQUE AS (doc ->> 'name') STORED
) STRICT;

CREATE TABLE sessions (
    hash    BLOB PRIMARY KEY,
    token   TEXT NOT NULL REFERENCES tokens (name) ON DELETE CASCADE,
    expires INT  NOT NULL
) STRICT;

CREATE TABLE audit (
    id      INTEGER PRIMARY KEY,
    doc     TEXT NOT NULL,
    machine TEXT AS (doc ->> 'machine') STORED
) STRICT;
CREATE INDEX audit_by_machine ON audit (machine, id);

-- Single values: the settings, and how far each stream has been read.
CREATE TABLE singles (
    name TEXT PRIMARY KEY,
    doc  TEXT NOT NULL
) STRICT;
