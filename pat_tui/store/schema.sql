-- Format 1 of a run's database. schema-2.sql adds to it.
--
-- A run's whole history. Rows are added and never changed, but for the ending of an engine, the
-- result of a call, the number of agents when a sweep is extended, and the summaries that the
-- triggers at the end keep.
-- Every `at` is in seconds since the Unix epoch. Teams and agents go by their ids: t1, a1.

CREATE TABLE run (
    id       INTEGER PRIMARY KEY CHECK (id = 1),
    at       REAL NOT NULL,
    maximize INTEGER NOT NULL,
    spec     TEXT NOT NULL  -- JSON: every setting, with the hashes of the task, prompts and model
);

-- One row for each process that has driven the run.
CREATE TABLE engines (
    id        INTEGER PRIMARY KEY,
    at        REAL NOT NULL,
    pid       INTEGER NOT NULL,
    socket    TEXT NOT NULL,
    serving   TEXT NOT NULL,  -- JSON: its servers, which may differ after a resume
    wall_time REAL,
    limits    TEXT,           -- what held containers to their limits
    ended_at  REAL,
    outcome   TEXT,           -- finished, stopped, failed or interrupted; NULL until that is known
    error     TEXT
);

CREATE TABLE teams (
    id          TEXT PRIMARY KEY,
    posts       INTEGER NOT NULL DEFAULT 0,
    reads       INTEGER NOT NULL DEFAULT 0,
    submissions INTEGER NOT NULL DEFAULT 0,
    tokens      INTEGER NOT NULL DEFAULT 0,  -- generated
    gpu_seconds REAL NOT NULL DEFAULT 0
);
CREATE TABLE agents (id TEXT PRIMARY KEY, seed INTEGER NOT NULL);

-- The operator's commands. `key` comes from the client, which makes a retry harmless.
CREATE TABLE commands (
    key    TEXT PRIMARY KEY,
    at     REAL NOT NULL,
    action TEXT NOT NULL,
    target TEXT,  -- a team or an agent; NULL for the whole run
    detail TEXT NOT NULL  -- JSON: the action's other arguments
);

-- An agent's newest row names its team.
CREATE TABLE memberships (
    id         INTEGER PRIMARY KEY,
    at         REAL NOT NULL,
    agent      TEXT NOT NULL REFERENCES agents,
    team       TEXT NOT NULL REFERENCES teams,
    after_turn INTEGER NOT NULL,
    command    TEXT REFERENCES commands
);
CREATE INDEX memberships_by_agent ON memberships (agent, id);

-- An agent's newest row gives its state. With no row, it has work to do.
CREATE TABLE states (
    id      INTEGER PRIMARY KEY,
    at      REAL NOT NULL,
    agent   TEXT NOT NULL REFERENCES agents,
    state   TEXT NOT NULL,  -- running, paused, finished, stopped or lost
    reason  TEXT NOT NULL,
    command TEXT REFERENCES commands  -- the stop or reallocation that closed its budget
);
CREATE INDEX states_by_agent ON states (agent, id);

-- Budget given to an agent or taken from it. What it spent is in turns and calls, so that
-- granted = spent + remaining + forfeited. NULL is a unit with no limit.
CREATE TABLE ledger (
    id      INTEGER PRIMARY KEY,
    at      REAL NOT NULL,
    agent   TEXT NOT NULL REFERENCES agents,
    kind    TEXT NOT NULL,  -- grant, forfeit or transfer (negative for the giver)
    tokens  INTEGER,
    turns   INTEGER,
    seconds REAL,
    command TEXT REFERENCES commands
);

-- What pat said to an agent, tool results aside.
CREATE TABLE messages (
    id         INTEGER PRIMARY KEY,
    at         REAL NOT NULL,
    agent      TEXT NOT NULL REFERENCES agents,
    after_turn INTEGER NOT NULL,
    role       TEXT NOT NULL,  -- system, user or note
    content    TEXT NOT NULL
);
CREATE INDEX messages_by_agent ON messages (agent, after_turn);

-- From here on, the context is the opening messages, the summary, and turns from first_kept.
CREATE TABLE compactions (
    id         INTEGER PRIMARY KEY,
    at         REAL NOT NULL,
    agent      TEXT NOT NULL REFERENCES agents,
    after_turn INTEGER NOT NULL,
    first_kept INTEGER NOT NULL,
    summary    TEXT NOT NULL
);
CREATE INDEX compactions_by_agent ON compactions (agent, id);

CREATE TABLE turns (
    id               INTEGER PRIMARY KEY,
    at               REAL NOT NULL,
    agent            TEXT NOT NULL REFERENCES agents,
    number           INTEGER NOT NULL,
    team             TEXT NOT NULL REFERENCES teams,
    prompt_tokens    INTEGER NOT NULL,
    cached_tokens    INTEGER NOT NULL,
    generated_tokens INTEGER NOT NULL,
    usage_estimated  INTEGER NOT NULL,  -- the server reported no token counts
    seconds          REAL NOT NULL,
    cut_off          INTEGER NOT NULL,
    replica          INTEGER NOT NULL,
    waited           REAL NOT NULL,     -- for a slot, or for teammates
    replica_seconds  REAL NOT NULL,     -- its even share of the replica's busy time
    gpu_seconds      REAL NOT NULL,
    cache            TEXT,              -- slot, memory, disk, opening, cold or missed
    content          TEXT NOT NULL,
    reasoning        TEXT NOT NULL,
    UNIQUE (agent, number)
);

CREATE TABLE calls (
    agent     TEXT NOT NULL,
    turn      INTEGER NOT NULL,
    position  INTEGER NOT NULL,
    call_id   TEXT NOT NULL,
    name      TEXT NOT NULL,
    ended_at  REAL,
    seconds   REAL NOT NULL DEFAULT 0,  -- working time, so no wait for a verifier
    arguments TEXT NOT NULL,
    result    TEXT,                     -- NULL until it returns, or if it was interrupted
    PRIMARY KEY (agent, turn, position),
    FOREIGN KEY (agent, turn) REFERENCES turns (agent, number)
);

CREATE TABLE posts (
    id       INTEGER PRIMARY KEY,
    at       REAL NOT NULL,
    team     TEXT NOT NULL REFERENCES teams,
    number   INTEGER NOT NULL,
    agent    TEXT REFERENCES agents,  -- NULL for the operator
    turn     INTEGER,
    score    REAL,                    -- the author's best at that moment
    reply_to INTEGER,
    title    TEXT NOT NULL,
    body     TEXT NOT NULL,
    UNIQUE (team, number),
    FOREIGN KEY (team, reply_to) REFERENCES posts (team, number)
);

CREATE TABLE reads (
    id    INTEGER PRIMARY KEY,
    at    REAL NOT NULL,
    team  TEXT NOT NULL,
    post  INTEGER NOT NULL,
    agent TEXT NOT NULL REFERENCES agents,
    turn  INTEGER NOT NULL,
    FOREIGN KEY (team, post) REFERENCES posts (team, number)
);
CREATE INDEX reads_by_post ON reads (team, post);

-- The files are in submissions/AGENT-NUMBER/.
CREATE TABLE submissions (
    id        INTEGER PRIMARY KEY,
    at        REAL NOT NULL,
    agent     TEXT NOT NULL REFERENCES agents,
    number    INTEGER NOT NULL,
    team      TEXT NOT NULL REFERENCES teams,
    turn      INTEGER NOT NULL,
    automatic INTEGER NOT NULL,  -- made by pat when the agent's budget ended
    digest    TEXT NOT NULL,
    fault     TEXT NOT NULL,     -- why its files could not be taken, if so
    tokens    INTEGER NOT NULL,  -- generated by the whole team up to then
    UNIQUE (agent, number)
);

CREATE TABLE verdicts (
    id         INTEGER PRIMARY KEY,
    at         REAL NOT NULL,
    agent      TEXT NOT NULL,
    submission INTEGER NOT NULL,
    status     TEXT NOT NULL,
    score      REAL CHECK ((score IS NOT NULL) = (status = 'valid')),
    metrics    TEXT NOT NULL,  -- JSON; agents never see these
    feedback   TEXT NOT NULL,
    UNIQUE (agent, submission),
    FOREIGN KEY (agent, submission) REFERENCES submissions (agent, number)
);
CREATE INDEX verifier_errors ON verdicts (id) WHERE status = 'error';

CREATE TABLE machine_samples (
    id           INTEGER PRIMARY KEY,
    at           REAL NOT NULL,
    cpu_percent  REAL NOT NULL,
    memory_used  INTEGER NOT NULL,
    memory_total INTEGER NOT NULL,
    gpus         TEXT NOT NULL,  -- JSON: index, uuid, name, percent, memory_used, memory_total
    serving      TEXT NOT NULL   -- JSON: each replica's slots and tokens so far, the queue, parking
);

-- What went wrong with the machinery, and what pat did about it.
CREATE TABLE incidents (id INTEGER PRIMARY KEY, at REAL NOT NULL, text TEXT NOT NULL);

-- The agents that the model was answering at the last reading. JSON: about how many tokens each
-- has had of a reply that is not yet a turn, or in a run of pat 0.1, only a list of the agents.
CREATE TABLE generating (id INTEGER PRIMARY KEY CHECK (id = 1), agents TEXT NOT NULL);

-- Summaries, so that reading the status costs the same however long the run. Each changes in the
-- transaction of the row that it sums, so it cannot disagree with the history.

CREATE TABLE totals (
    agent            TEXT PRIMARY KEY REFERENCES agents,
    turns            INTEGER NOT NULL DEFAULT 0,
    prompt_tokens    INTEGER NOT NULL DEFAULT 0,
    cached_tokens    INTEGER NOT NULL DEFAULT 0,
    generated_tokens INTEGER NOT NULL DEFAULT 0,
    context_tokens   INTEGER NOT NULL DEFAULT 0,
    seconds          REAL NOT NULL DEFAULT 0,
    waited           REAL NOT NULL DEFAULT 0,
    cache_misses     INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE bests (
    team       TEXT NOT NULL,
    agent      TEXT NOT NULL,
    submission INTEGER NOT NULL,
    score      REAL NOT NULL,
    verdict    INTEGER NOT NULL,
    PRIMARY KEY (team, agent)
);

CREATE TRIGGER agent_added AFTER INSERT ON agents BEGIN
    INSERT INTO totals (agent) VALUES (new.id);
END;

CREATE TRIGGER turn_added AFTER INSERT ON turns BEGIN
    UPDATE totals SET
        turns = turns + 1,
        prompt_tokens = prompt_tokens + new.prompt_tokens,
        cached_tokens = cached_tokens + new.cached_tokens,
        generated_tokens = generated_tokens + new.generated_tokens,
        context_tokens = new.prompt_tokens + new.generated_tokens,
        seconds = seconds + new.seconds,
        waited = waited + new.waited,
        cache_misses = cache_misses + (new.cache IS 'missed')
    WHERE agent = new.agent;
    UPDATE teams SET
        tokens = tokens + new.generated_tokens, gpu_seconds = gpu_seconds + new.gpu_seconds
    WHERE id = new.team;
END;

CREATE TRIGGER call_returned AFTER UPDATE OF seconds ON calls BEGIN
    UPDATE totals SET seconds = seconds + new.seconds - old.seconds WHERE agent = new.agent;
END;

CREATE TRIGGER post_added AFTER INSERT ON posts BEGIN
    UPDATE teams SET posts = posts + 1 WHERE id = new.team;
END;

CREATE TRIGGER read_added AFTER INSERT ON reads BEGIN
    UPDATE teams SET reads = reads + 1 WHERE id = new.team;
END;

CREATE TRIGGER submission_added AFTER INSERT ON submissions BEGIN
    UPDATE teams SET submissions = submissions + 1 WHERE id = new.team;
END;

CREATE TRIGGER score_added AFTER INSERT ON verdicts WHEN new.status = 'valid' BEGIN
    INSERT INTO bests
    SELECT team, agent, number, new.score, new.id FROM submissions
    WHERE agent = new.agent AND number = new.submission
    ON CONFLICT (team, agent) DO UPDATE
    SET submission = excluded.submission, score = excluded.score, verdict = excluded.verdict
    WHERE (SELECT CASE maximize WHEN 1 THEN excluded.score > bests.score
                                ELSE excluded.score < bests.score END FROM run);
END;

-- Only a run with prices has, or reads, the rest.

-- One row for each attempt at a reply. It is added at its worst case before the request is sent,
-- and `confirmed` once the server has counted the tokens, or has refused the request.
CREATE TABLE charges (
    key       TEXT PRIMARY KEY,
    at        REAL NOT NULL,
    agent     TEXT NOT NULL REFERENCES agents,
    dollars   REAL NOT NULL,
    confirmed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX unconfirmed_charges ON charges (dollars) WHERE NOT confirmed;

-- The newest row gives the cap, which a sweep's cells share, and whether it stopped the run.
CREATE TABLE caps (
    id      INTEGER PRIMARY KEY,
    at      REAL NOT NULL,
    dollars REAL NOT NULL,
    reached INTEGER NOT NULL
);

CREATE TABLE spent (dollars REAL NOT NULL);
INSERT INTO spent VALUES (0);

CREATE TRIGGER charge_confirmed AFTER UPDATE OF confirmed ON charges BEGIN
    UPDATE spent SET dollars = dollars + new.dollars;
END;
