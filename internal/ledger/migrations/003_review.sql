-- What people have said of answers. An item's row with the highest change holds.
CREATE TABLE corrections (
    item       BIGINT NOT NULL,
    change     BIGINT NOT NULL,
    decided_at BIGINT NOT NULL,
    fields     BYTES,
    whole      BYTES,
    blind      BYTES,
    PRIMARY KEY (item, change)
);

-- Each time that corrections were recorded, by the batch's number and its own.
CREATE TABLE changes (
    id      ROWID,
    details BYTES NOT NULL
);

CREATE TABLE audits (
    id      ROWID,
    details BYTES NOT NULL
);

-- An audit's rows, by the batch's number and their place in the draw, with the model's answers at that time.
CREATE TABLE audit_rows (
    id     ROWID,
    item   BIGINT NOT NULL,
    answer BYTES NOT NULL
);

-- The index of labels: which rows of a block have a term. It can be made again from the items.
CREATE TABLE postings (
    term  BIGINT NOT NULL,
    block BIGINT NOT NULL,
    data  BYTES NOT NULL,
    PRIMARY KEY (term, block)
);
