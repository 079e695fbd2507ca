-- The rows to which a batch with agree is held in its present round, by their items' ids.
CREATE TABLE round_rows (
    id ROWID
);

-- Such a batch's seed, guesses and draws, and what its audit found.
CREATE TABLE agreements (
    id       ROWID,
    state    BYTES,
    findings BYTES
);

-- Vectors by a hash of their model and text, with the batch that paid for them.
CREATE TABLE embeddings (
    prefix ROWID,
    batch  BIGINT NOT NULL,
    vector BYTES NOT NULL
);

CREATE INDEX embeddings_by_batch ON embeddings (batch);
