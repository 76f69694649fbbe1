-- A run's whole history. Rows are added and never changed, but for the ending of an engine and
-- the result of a call. Scores, totals, teams and budgets are derived from these rows.
-- Every `at` is in seconds since the Unix epoch. Teams and agents go by their ids: t1, a1.

CREATE TABLE run (
    id   INTEGER PRIMARY KEY CHECK (id = 1),
    at   REAL NOT NULL,
    spec TEXT NOT NULL  -- JSON: every setting, with the hashes of the task, prompts and model
);

-- One row for each process that has driven the run.
CREATE TABLE engines (
    id       INTEGER PRIMARY KEY,
    at       REAL NOT NULL,
    pid      INTEGER NOT NULL,
    socket   TEXT NOT NULL,
    limits   TEXT NOT NULL,  -- what held containers to their limits
    ended_at REAL,
    outcome  TEXT,           -- finished, stopped or failed; NULL while live, or after a crash
    error    TEXT
);

CREATE TABLE teams (id TEXT PRIMARY KEY);
CREATE TABLE agents (id TEXT PRIMARY KEY, seed INTEGER NOT NULL);

-- The operator's commands. `key` comes from the client, which makes a retry harmless.
CREATE TABLE commands (
    key    TEXT PRIMARY KEY,
    at     REAL NOT NULL,
    action TEXT NOT NULL,
    target TEXT,  -- a team or an agent; NULL for the whole run
    detail TEXT   -- JSON: the action's other arguments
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
    state   TEXT NOT NULL,  -- running, finished, stopped or lost
    reason  TEXT NOT NULL,
    command TEXT REFERENCES commands
);
CREATE INDEX states_by_agent ON states (agent, id);

-- Budget given to an agent or taken from it. What it spent is in turns and calls, so that
-- granted = spent + remaining + forfeited. NULL is a unit with no limit.
CREATE TABLE ledger (
    id      INTEGER PRIMARY KEY,
    at      REAL NOT NULL,
    agent   TEXT NOT NULL REFERENCES agents,
    kind    TEXT NOT NULL,  -- grant or forfeit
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
CREATE INDEX messages_by_agent ON messages (agent, id);

-- From here on, the context is the opening messages, the summary, and turns from first_kept.
CREATE TABLE compactions (
    id         INTEGER PRIMARY KEY,
    at         REAL NOT NULL,
    agent      TEXT NOT NULL REFERENCES agents,
    after_turn INTEGER NOT NULL,
    first_kept INTEGER NOT NULL,
    summary    TEXT NOT NULL
);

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
    content          TEXT NOT NULL,
    reasoning        TEXT NOT NULL,
    UNIQUE (agent, number)
);
-- Totals read this index alone, and so never touch the long texts.
CREATE INDEX turn_totals
    ON turns (agent, number, prompt_tokens, cached_tokens, generated_tokens, seconds);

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
CREATE INDEX call_totals ON calls (agent, seconds);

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
    FOREIGN KEY (agent, submission) REFERENCES submissions (agent, number)
);

CREATE TABLE machine_samples (
    id           INTEGER PRIMARY KEY,
    at           REAL NOT NULL,
    cpu_percent  REAL NOT NULL,
    memory_used  INTEGER NOT NULL,
    memory_total INTEGER NOT NULL,
    gpus         TEXT NOT NULL  -- JSON: index, uuid, name, percent, memory_used, memory_total
);
