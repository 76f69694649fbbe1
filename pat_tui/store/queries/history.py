"""What one agent has done: for showing its transcript, or for resuming it.

In a fork, an agent's history begins with its parent's.
"""

import json
from collections import defaultdict
from typing import Any

from pat_tui.domain.experiment.history import (
    PastCall,
    PastSubmission,
    PastTurn,
    SavedContext,
    TeamSubmission,
)
from pat_tui.domain.inference.chat import Message, Reply, ServingStats, ToolCall, Usage
from pat_tui.domain.verdict import Verdict
from pat_tui.store.queries.base import Queries

_RECALLED_CALLS = 200

_TURNS = """
SELECT number, at, content, reasoning, cut_off, seconds, usage_estimated, prompt_tokens,
       cached_tokens, generated_tokens, replica, waited, replica_seconds, gpu_seconds, cache
FROM turns WHERE agent = ? AND at <= ? AND number BETWEEN ? AND ? ORDER BY number
"""
_CALLS = """
SELECT turn, call_id, name, arguments, result, seconds FROM calls
WHERE agent = ? AND turn BETWEEN ? AND ? ORDER BY turn DESC, position DESC LIMIT ?
"""
_NOTES = """
SELECT after_turn, at, content FROM messages
WHERE agent = ? AND at <= ? AND after_turn BETWEEN ? AND ? AND role = 'note' ORDER BY id
"""
_OPENING = """
SELECT role, content FROM messages
WHERE agent = ? AND at <= ? AND after_turn = 0 AND role != 'note' ORDER BY id
"""
_COMPACTION = """
SELECT at, after_turn, first_kept, summary FROM compactions
WHERE agent = ? AND at <= ? ORDER BY id DESC LIMIT 1
"""
_SUBMISSIONS = """
SELECT s.agent, s.number, t.team, s.turn, s.automatic, s.digest, s.fault,
       v.status, v.score, v.feedback, v.metrics, t.team_number FROM submissions s
JOIN team_submissions t ON t.agent = s.agent AND t.number = s.number
LEFT JOIN verdicts v ON v.agent = s.agent AND v.submission = s.number
WHERE t.owner = ? ORDER BY s.number
"""
_TEAM_SUBMISSIONS = """
SELECT t.team, t.team_number, t.agent, t.number, t.owner, s.fault = '', v.score
FROM team_submissions t JOIN submissions s USING (agent, number)
LEFT JOIN verdicts v ON v.agent = t.agent AND v.submission = t.number
WHERE t.team = ? ORDER BY t.team_number
"""
_OWN_NOTES = "SELECT text FROM notes WHERE agent = ? AND at <= ? ORDER BY id DESC LIMIT 1"


class HistoryQueries(Queries):
    def opening(self, agent: str) -> list[Message]:
        """The messages that the agent was given before its first turn."""
        return [Message(*row) for row in self._history(_OPENING, agent)]

    def turns(self, agent: str, first: int = 1, last: int = 2**62) -> list[PastTurn]:
        calls: dict[int, list[PastCall]] = defaultdict(list)
        notes: dict[int, list[Message]] = defaultdict(list)
        with self._transaction():
            for call in self._calls(agent, first, last):
                calls[call.turn].append(call)
            for turn, _, content in self._history(_NOTES, agent, first, last):
                notes[turn].append(Message("note", content))
            return [
                PastTurn(number, at, _reply(reply, calls[number]), calls[number], notes[number])
                for number, at, *reply in self._history(_TURNS, agent, first, last)
            ]

    def saved_context(self, agent: str) -> SavedContext:
        """The agent's context, as its last compaction and the turns since have left it."""
        with self._transaction():
            compactions = [(0, 0, 1, ""), *self._history(_COMPACTION, agent)]
            compacted_at, after_turn, first, summary = compactions[-1]
            notes = self._history(_NOTES, agent, first - 1, first - 1)
            preface = [summary, *(content for _, at, content in notes if at > compacted_at)]
            return SavedContext(
                opening=self.opening(agent),
                preface=[Message("user", text) for text in preface if text],
                recalled=self._calls(agent, 1, first - 1, _RECALLED_CALLS),
                turns=self.turns(agent, first),
                compacted_after=after_turn,
                notes="".join(text for (text,) in self._history(_OWN_NOTES, agent)[-1:]),
            )

    def submissions(self, agent: str) -> list[PastSubmission]:
        return [_submission(row) for row in self._rows(_SUBMISSIONS, agent)]

    def team_submissions(self, team: str) -> list[TeamSubmission]:
        return [TeamSubmission(*row) for row in self._rows(_TEAM_SUBMISSIONS, team)]

    def _history(self, query: str, agent: str, *values: int) -> list[Any]:
        """The rows of the agent's ancestors, oldest first, and then its own."""
        lineage = reversed(self._lineage(agent))
        return [row for a in lineage for row in self._rows(query, a.agent, a.until, *values)]

    def _calls(self, agent: str, first: int, last: int, most: int = 2**62) -> list[PastCall]:
        """The latest `most` calls of those turns, in order."""
        rows: list[Any] = []
        for each in self._lineage(agent):
            rows += self._rows(
                _CALLS, each.agent, first, min(last, each.last_turn), most - len(rows)
            )
        return [PastCall(n, ToolCall(*call), result, took) for n, *call, result, took in rows[::-1]]


def _reply(row: list[Any], calls: list[PastCall]) -> Reply:
    content, reasoning, cut_off, seconds, estimated, prompt, cached, generated, *stats = row
    message = Message("assistant", content, reasoning, tuple(each.call for each in calls))
    usage = Usage(prompt, cached, generated)
    return Reply(message, bool(cut_off), usage, seconds, bool(estimated), ServingStats(*stats))


def _submission(row: tuple[Any, ...]) -> PastSubmission:
    agent, number, team, turn, automatic, digest, fault = row[:7]
    status, score, feedback, metrics, team_number = row[7:]
    verdict = Verdict(status, score, feedback, json.loads(metrics)) if status else None
    return PastSubmission(
        agent, number, team, turn, bool(automatic), digest, fault, verdict, team_number
    )
