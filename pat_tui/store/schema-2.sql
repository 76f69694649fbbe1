-- What format 2 adds to schema.sql. It makes a new database complete, and upgrades one of format 1.

-- Agents know a submission by its team_number, which counts from 1 within the team.
CREATE TABLE team_submissions (
    team        TEXT NOT NULL REFERENCES teams,
    team_number INTEGER NOT NULL,
    agent       TEXT NOT NULL,
    number      INTEGER NOT NULL,
    PRIMARY KEY (team, team_number),
    UNIQUE (agent, number),
    FOREIGN KEY (agent, number) REFERENCES submissions (agent, number)
);

INSERT INTO team_submissions
SELECT team, row_number() OVER (PARTITION BY team ORDER BY id), agent, number FROM submissions;

CREATE TRIGGER submission_numbered AFTER INSERT ON submissions BEGIN
    INSERT INTO team_submissions
    SELECT new.team, coalesce(max(team_number), 0) + 1, new.agent, new.number
    FROM team_submissions WHERE team = new.team;
END;

CREATE TABLE attachments (
    at          REAL NOT NULL,
    team        TEXT NOT NULL,
    post        INTEGER NOT NULL,
    team_number INTEGER NOT NULL,
    PRIMARY KEY (team, post),
    FOREIGN KEY (team, post) REFERENCES posts (team, number),
    FOREIGN KEY (team, team_number) REFERENCES team_submissions
);

-- The agent copied a submission, its own or a teammate's, into a folder of its workspace.
CREATE TABLE checkouts (
    id          INTEGER PRIMARY KEY,
    at          REAL NOT NULL,
    agent       TEXT NOT NULL REFERENCES agents,
    turn        INTEGER NOT NULL,
    team        TEXT NOT NULL,
    team_number INTEGER NOT NULL,
    folder      TEXT NOT NULL,
    FOREIGN KEY (team, team_number) REFERENCES team_submissions
);

-- An agent's newest row has its notes.
CREATE TABLE notes (
    id    INTEGER PRIMARY KEY,
    at    REAL NOT NULL,
    agent TEXT NOT NULL REFERENCES agents,
    turn  INTEGER NOT NULL,
    text  TEXT NOT NULL
);
CREATE INDEX notes_by_agent ON notes (agent, id);

-- Every turn that did not simply work. domain/experiment/health.py lists the outcomes.
CREATE TABLE outcomes (
    at      REAL NOT NULL,
    agent   TEXT NOT NULL,
    turn    INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    PRIMARY KEY (agent, turn),
    FOREIGN KEY (agent, turn) REFERENCES turns (agent, number)
);

-- Summaries, as in schema.sql.

CREATE TABLE outcome_totals (outcome TEXT PRIMARY KEY, turns INTEGER NOT NULL);

CREATE TRIGGER outcome_added AFTER INSERT ON outcomes BEGIN
    INSERT INTO outcome_totals VALUES (new.outcome, 1)
    ON CONFLICT (outcome) DO UPDATE SET turns = turns + 1;
END;

-- Only those of a teammate's submission.
CREATE TABLE checkout_totals (team TEXT PRIMARY KEY, checkouts INTEGER NOT NULL);

CREATE TRIGGER checkout_added AFTER INSERT ON checkouts BEGIN
    INSERT INTO checkout_totals
    SELECT team, 1 FROM team_submissions
    WHERE team = new.team AND team_number = new.team_number AND agent != new.agent
    ON CONFLICT (team) DO UPDATE SET checkouts = checkouts + 1;
END;
