-- One text serves SQLite and Postgres: ROWID and BYTES are replaced by each
-- database's own type. Whatever may hold users' text is BYTES, since Postgres
-- refuses NUL in TEXT. A packed id is an owner's number and a row's in one integer.

CREATE TABLE project (
    id          ROWID,
    uid         TEXT NOT NULL,
    last_number BIGINT NOT NULL,
    books       BYTES NOT NULL
);

CREATE TABLE datasets (
    number     ROWID,
    version_id TEXT UNIQUE,
    ready      BIGINT NOT NULL,
    details    BYTES NOT NULL
);

CREATE TABLE dataset_rows (
    id       ROWID,
    line     BIGINT NOT NULL,
    item_key BYTES NOT NULL,
    identity BYTES,
    invalid  BYTES,
    data     BYTES NOT NULL
);

-- Key prefixes in sorted blocks. A live index on a hash would slow a large import.
CREATE TABLE key_blocks (
    dataset      BIGINT NOT NULL,
    first_prefix BIGINT NOT NULL,
    first_row    BIGINT NOT NULL,
    pairs        BYTES NOT NULL,
    PRIMARY KEY (dataset, first_prefix, first_row)
);

CREATE TABLE batches (
    number      ROWID,
    batch_id    TEXT NOT NULL UNIQUE,
    uid         TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    dataset     BIGINT NOT NULL,
    state       TEXT NOT NULL,
    status      BYTES NOT NULL
);

CREATE TABLE plans (
    batch ROWID,
    plan  BYTES NOT NULL
);

CREATE TABLE events (
    id    ROWID,
    event BYTES NOT NULL
);

CREATE TABLE partitions (
    id       ROWID,
    last_row BIGINT NOT NULL,
    epoch    BIGINT NOT NULL,
    worker   TEXT NOT NULL
);

CREATE TABLE items (
    id            ROWID,
    state         TEXT NOT NULL,
    attempts      BIGINT NOT NULL,
    entries       BIGINT NOT NULL,
    flags         BIGINT NOT NULL,
    model         TEXT NOT NULL,
    error_code    TEXT NOT NULL,
    error_message BYTES,
    usage         BYTES,
    allowance     BYTES,
    position      BYTES,
    output        BYTES
);

CREATE INDEX failed_items ON items (id) WHERE state = 'failed';

CREATE TABLE entries (
    item      BIGINT NOT NULL,
    seq       BIGINT NOT NULL,
    kind      TEXT NOT NULL,
    state     TEXT NOT NULL,
    outcome   TEXT NOT NULL,
    model     TEXT NOT NULL,
    facts     BYTES NOT NULL,
    reuse_key BYTES,
    message   BYTES,
    result    BYTES,
    raw       BYTES,
    PRIMARY KEY (item, seq)
);

CREATE TABLE memories (
    item  BIGINT NOT NULL,
    name  BYTES NOT NULL,
    value BYTES,
    PRIMARY KEY (item, name)
);

CREATE TABLE answers (
    prefix ROWID,
    item   BIGINT NOT NULL,
    seq    BIGINT NOT NULL
);

CREATE TABLE parked_calls (
    item       ROWID,
    seq        BIGINT NOT NULL,
    submission BIGINT NOT NULL,
    profile    TEXT NOT NULL,
    tokens     BIGINT NOT NULL,
    request    BYTES NOT NULL
);

CREATE INDEX parked_by_submission ON parked_calls (submission, item);

CREATE TABLE submissions (
    number  ROWID,
    batch   BIGINT NOT NULL,
    details BYTES NOT NULL
);

CREATE TABLE files (
    item BIGINT NOT NULL,
    name TEXT NOT NULL,
    data BYTES,
    PRIMARY KEY (item, name)
);

-- Only a store on Postgres has workers. seen_at is in milliseconds on its clock.
CREATE TABLE workers (
    id      TEXT PRIMARY KEY,
    seen_at BIGINT NOT NULL,
    details BYTES NOT NULL
);

-- The workers that run each batch. Of those with slots, the one of lowest rank is its leader.
CREATE TABLE members (
    batch  BIGINT NOT NULL,
    worker TEXT NOT NULL,
    rank   BIGINT NOT NULL,
    slots  BIGINT NOT NULL,
    PRIMARY KEY (batch, worker)
);
