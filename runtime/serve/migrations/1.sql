-- Times are seconds since 1970, and days are counted from then too. A repository is its name in lower case.

CREATE TABLE palisade_deliveries (
    key TEXT PRIMARY KEY,
    received BIGINT NOT NULL
);
CREATE INDEX palisade_deliveries_by_time ON palisade_deliveries (received);

CREATE TABLE palisade_jobs (
    id BIGINT PRIMARY KEY,
    repository TEXT NOT NULL,
    -- The repository's name as the forge writes it.
    name TEXT NOT NULL,
    topic TEXT NOT NULL,
    number BIGINT NOT NULL,
    work TEXT NOT NULL,
    head TEXT NOT NULL,
    state TEXT NOT NULL,
    -- Its place in the order in which repositories take turns.
    turn BIGINT NOT NULL DEFAULT 0,
    -- The id of its task in the queue, while it is queued or running.
    ticket TEXT NOT NULL DEFAULT '',
    worker TEXT NOT NULL DEFAULT '',
    attempts BIGINT NOT NULL DEFAULT 0,
    failures BIGINT NOT NULL DEFAULT 0,
    is_outdated BIGINT NOT NULL DEFAULT 0,
    note TEXT NOT NULL DEFAULT '',
    not_before BIGINT NOT NULL DEFAULT 0,
    created BIGINT NOT NULL,
    updated BIGINT NOT NULL
);
CREATE INDEX palisade_jobs_by_state ON palisade_jobs (state, repository, topic, number);
CREATE INDEX palisade_jobs_by_turn ON palisade_jobs (state, turn);
CREATE INDEX palisade_jobs_by_age ON palisade_jobs (state, id);

-- The calls to models that are in flight, each with the most that it can cost.
CREATE TABLE palisade_calls (
    job BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    call_number BIGINT NOT NULL,
    repository TEXT NOT NULL,
    provider TEXT NOT NULL,
    day BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    usd DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (job, attempt, call_number)
);

CREATE TABLE palisade_providers (
    name TEXT PRIMARY KEY,
    -- In milliseconds, the earliest time for the next call.
    next_call BIGINT NOT NULL
);

-- The empty repository stands for the whole organisation.
CREATE TABLE palisade_spending (
    repository TEXT NOT NULL,
    day BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    usd DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (repository, day)
);
CREATE INDEX palisade_spending_by_day ON palisade_spending (day);

CREATE TABLE palisade_reviews (
    id BIGINT PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    repository TEXT NOT NULL,
    number BIGINT NOT NULL,
    title TEXT NOT NULL,
    head TEXT NOT NULL,
    verdict TEXT NOT NULL,
    findings BIGINT NOT NULL,
    finished BIGINT NOT NULL,
    day BIGINT NOT NULL,
    millis BIGINT NOT NULL,
    usd DOUBLE PRECISION NOT NULL,
    -- 1 if it asked a model whose price is not known.
    is_unpriced BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cached_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL
);
-- The dashboard's sums are read from these indexes alone.
CREATE INDEX palisade_reviews_by_day ON palisade_reviews
    (day, verdict, millis, usd, is_unpriced, input_tokens, cached_tokens, output_tokens);
CREATE INDEX palisade_reviews_by_repository ON palisade_reviews (repository, id);

CREATE TABLE palisade_findings (
    repository TEXT NOT NULL,
    number BIGINT NOT NULL,
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    rule TEXT NOT NULL,
    is_by_model BIGINT NOT NULL,
    -- The commit on which it was last seen.
    head TEXT NOT NULL,
    -- When it was first seen.
    day BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    PRIMARY KEY (repository, number, id)
);
CREATE INDEX palisade_findings_by_repository ON palisade_findings (repository, outcome, day);
CREATE INDEX palisade_findings_by_agent ON palisade_findings (agent, outcome, day);
CREATE INDEX palisade_findings_by_rule ON palisade_findings (rule, outcome, day);

-- Only these rows hold source code.
CREATE TABLE palisade_runs (
    review BIGINT PRIMARY KEY,
    created BIGINT NOT NULL,
    page TEXT NOT NULL
);
CREATE INDEX palisade_runs_by_time ON palisade_runs (created);
