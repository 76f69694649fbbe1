"""Agents' transcripts in the Agent Trajectory Interchange Format."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pat_tui.domain.experiment.history import PastCall, PastTurn
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.status import AgentStatus, TeamStatus
from pat_tui.domain.inference.chat import Message, Usage, json_object
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader

Json = dict[str, Any]

_VERSION = "ATIF-v1.8"
_NOTES = (
    "Steps from the system after the first are pat's notes to the agent. When a context was "
    "compacted, the model no longer saw the earliest steps."
)


def write_trajectories(run: RunFolder, folder: Path) -> int:
    """Writes a file for each agent that has taken a turn, and returns how many."""
    count = 0
    with Reader(run) as reader:
        for team in reader.status().teams:
            for agent in (agent for agent in team.agents if agent.turns):
                folder.mkdir(parents=True, exist_ok=True)
                text = json.dumps(_trajectory(reader, team, agent), indent=1)
                (folder / f"{agent.id}.json").write_text(text + "\n", encoding="ascii")
                count += 1
    return count


def _trajectory(reader: Reader, team: TeamStatus, agent: AgentStatus) -> Json:
    spec, turns = reader.spec, reader.turns(agent.id)
    steps = [
        *map(_prompt_step, reader.opening(agent.id)),
        *(s for turn in turns for s in _steps(turn, turn.number <= agent.inherited.turns)),
    ]
    usage = sum((turn.reply.usage for turn in turns[agent.inherited.turns :]), Usage())
    return {
        "schema_version": _VERSION,
        "session_id": reader.run.path.name,
        "trajectory_id": f"{reader.run.path.name}/{agent.id}",
        "agent": {**_harness(spec), "model_name": spec.model.name},
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, start=1)],
        "notes": _NOTES,
        "final_metrics": {
            **{f"total_{name}": count for name, count in _tokens(usage).items()},
            "total_steps": len(steps),
        },
        "extra": {
            "task": spec.task.settings.name,
            "label": spec.label,
            "team": team.id,
            "team_size": spec.team_size,
            "agent": agent.id,
            "state": agent.state,
            "score": agent.score,
            "team_score": team.score,
            "excluded": team.excluded,
            "parent": team.parent,
        },
    }


def _harness(spec: RunSpec) -> Json:
    if spec.harness == "native":
        return {"name": "pat", "version": spec.pat_version}
    return {"name": spec.harness, "version": spec.harness_version or "unknown"}


def _prompt_step(message: Message) -> Json:
    return {"source": "user" if message.role == "user" else "system", "message": message.content}


def _steps(turn: PastTurn, inherited: bool) -> Iterator[Json]:
    reply = turn.reply
    step: Json = {
        "source": "agent",
        "timestamp": datetime.fromtimestamp(turn.at, UTC).isoformat(),
        "message": reply.message.content,
        "metrics": _tokens(reply.usage),
        "extra": {"turn": turn.number, "cut_off": reply.cut_off},
    }
    if inherited:  # its tokens are counted in the file of the agent that generated them
        step["is_copied_context"] = True
        del step["metrics"]
    if reply.message.reasoning:
        step["reasoning_content"] = reply.message.reasoning
    if turn.calls:
        step["tool_calls"] = [_call(past) for past in turn.calls]
        results = [{"source_call_id": past.call.id, "content": past.result} for past in turn.calls]
        step["observation"] = {"results": results}
    yield step
    yield from map(_prompt_step, turn.notes)


def _call(past: PastCall) -> Json:
    call, arguments = past.call, json_object(past.call.arguments.strip() or "{}")
    unreadable = {"extra": {"malformed_arguments": call.arguments}} if arguments is None else {}
    head = {"tool_call_id": call.id, "function_name": call.name}
    return {**head, "arguments": arguments or {}, **unreadable}


def _tokens(usage: Usage) -> dict[str, int]:
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.generated_tokens,
        "cached_tokens": usage.cached_tokens,
    }
