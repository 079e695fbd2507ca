-- Items that wait on another's parked call: as members of its pack, by their
-- entry seq, or with a seq of -1 as twins that will take its answer.
CREATE TABLE followers (
    item   ROWID,
    leader BIGINT NOT NULL,
    seq    BIGINT NOT NULL
);

CREATE INDEX followers_by_leader ON followers (leader, item);

-- Of the items that have the same prompt, the one that asks it, and its conversation.
CREATE TABLE claims (
    batch  BIGINT NOT NULL,
    prompt BYTES NOT NULL,
    asker  BIGINT NOT NULL,
    thread BIGINT NOT NULL,
    PRIMARY KEY (batch, prompt)
);
