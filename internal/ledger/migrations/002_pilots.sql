-- The rows to which a batch is held while it is a pilot, by their items' ids.
CREATE TABLE pilot_rows (
    id ROWID
);
