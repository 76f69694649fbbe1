"""Reading back what agents did: for a transcript, or to carry on from it."""

import json
import sqlite3
from collections import defaultdict

from pat_tui.domain.experiment.history import PastCall, PastSubmission, PastTurn, SavedContext
from pat_tui.domain.inference.chat import Message, Reply, ServingStats, ToolCall, Usage
from pat_tui.domain.verdict import Verdict

_RECALLED = 200
_CALL = "turn, call_id, name, arguments, result, seconds"


def read_turns(db: sqlite3.Connection, agent: str, first: int, last: int) -> list[PastTurn]:
    span = (agent, first, last)
    calls: dict[int, list[PastCall]] = defaultdict(list)
    for row in db.execute(
        f"SELECT {_CALL} FROM calls WHERE agent = ? AND turn BETWEEN ? AND ? "
        "ORDER BY turn, position",
        span,
    ):
        calls[row[0]].append(_call(*row))
    notes: dict[int, list[Message]] = defaultdict(list)
    for turn, content in db.execute(
        "SELECT after_turn, content FROM messages "
        "WHERE agent = ? AND after_turn BETWEEN ? AND ? AND role = 'note' ORDER BY id",
        span,
    ):
        notes[turn].append(Message("note", content))
    turns = []
    for number, at, content, reasoning, cut_off, seconds, estimated, *rest in db.execute(
        "SELECT number, at, content, reasoning, cut_off, seconds, usage_estimated, "
        "prompt_tokens, cached_tokens, generated_tokens, "
        "replica, waited, replica_seconds, gpu_seconds, cache "
        "FROM turns WHERE agent = ? AND number BETWEEN ? AND ? ORDER BY number",
        span,
    ):
        message = Message("assistant", content, reasoning, tuple(c.call for c in calls[number]))
        usage, service = Usage(*rest[:3]), ServingStats(*rest[3:])
        reply = Reply(message, bool(cut_off), usage, seconds, bool(estimated), service)
        turns.append(PastTurn(number, at, reply, calls[number], notes[number]))
    return turns


def read_opening(db: sqlite3.Connection, agent: str) -> list[Message]:
    rows = db.execute(
        "SELECT role, content FROM messages "
        "WHERE agent = ? AND after_turn = 0 AND role != 'note' ORDER BY id",
        (agent,),
    )
    return [Message(*row) for row in rows]


def read_memory(db: sqlite3.Connection, agent: str) -> SavedContext:
    (count,) = db.execute("SELECT turns FROM totals WHERE agent = ?", (agent,)).fetchone()
    at, after_turn, first, summary = db.execute(
        "SELECT at, after_turn, first_kept, summary FROM compactions "
        "WHERE agent = ? ORDER BY id DESC",
        (agent,),
    ).fetchone() or (0, None, 1, "")
    notes = db.execute(
        "SELECT content FROM messages "
        "WHERE agent = ? AND after_turn = ? AND role = 'note' AND at > ? ORDER BY id",
        (agent, first - 1, at),
    )
    dropped = db.execute(
        f"SELECT {_CALL} FROM calls WHERE agent = ? AND turn < ? "
        "ORDER BY turn DESC, position DESC LIMIT ?",
        (agent, first, _RECALLED),
    ).fetchall()
    return SavedContext(
        opening=read_opening(db, agent),
        preface=[Message("user", text) for (text,) in [(summary,), *notes] if text],
        recalled=[_call(*row) for row in reversed(dropped)],
        turns=read_turns(db, agent, first, count),
        count=count,
        just_compacted=after_turn == count,
    )


def read_submissions(db: sqlite3.Connection, agent: str) -> list[PastSubmission]:
    rows = db.execute(
        "SELECT s.number, s.team, s.turn, s.automatic, s.digest, s.fault, "
        "v.status, v.score, v.feedback, v.metrics FROM submissions s "
        "LEFT JOIN verdicts v ON v.agent = s.agent AND v.submission = s.number "
        "WHERE s.agent = ? ORDER BY s.number",
        (agent,),
    )
    past = []
    for number, team, turn, automatic, digest, fault, status, score, feedback, metrics in rows:
        verdict = Verdict(status, score, feedback, json.loads(metrics)) if status else None
        past.append(
            PastSubmission(agent, number, team, turn, bool(automatic), digest, fault, verdict)
        )
    return past


def _call(
    turn: int, call_id: str, name: str, arguments: str, result: str | None, seconds: float
) -> PastCall:
    return PastCall(turn, ToolCall(call_id, name, arguments), result, seconds)
