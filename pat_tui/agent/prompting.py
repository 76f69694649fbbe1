"""Everything that pat says to an agent, from the templates in prompts/."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pat_tui.domain import limits
from pat_tui.domain.chat import Message
from pat_tui.domain.spec import RunSpec
from pat_tui.domain.units import format_score
from pat_tui.domain.verdict import Submission

Note = Literal["continue", "cut-off", "many-calls", "interrupted", "moved"]

_FOLDER = Path(__file__).with_name("prompts")


def prompts_hash() -> str:
    digest = hashlib.sha256()
    for file in sorted(_FOLDER.glob("*.jinja")):
        digest.update(f"{file.name}\0{file.read_text(encoding='utf-8')}\0".encode())
    return digest.hexdigest()


class Prompts:
    """The opening names no agent or team, so that all of a run's agents share its cache."""

    def __init__(self, spec: RunSpec, *, native_tools: bool) -> None:
        settings = spec.task.settings
        self.native_tools = native_tools
        self._facts = {
            "instruction": spec.task.instruction,
            "peers": spec.team_size - 1,
            "budget": str(spec.budget),
            "paths": settings.submission.paths,
            "higher": spec.direction == "maximize",
            "deadline": settings.verifier.when == "deadline",
            "data": spec.task.data is not None,
            "native": native_tools,
            "limits": limits,
        }
        system = self._render("system" if native_tools else "system-actions")
        self.opening = (Message("system", system), Message("user", self._render("task")))

    def description(self, tool: str) -> str:
        return self._render("tools", tool=tool)

    def note(self, name: Note, **facts: object) -> Message:
        return Message("note", self._render(name, **facts))

    def summary(self, best: Submission | None, recalled: Sequence[str]) -> str:
        score = format_score(best.score if best else None)
        return self._render("summary", best=best, score=score, recalled=recalled)

    def _render(self, name: str, **facts: object) -> str:
        return _templates().get_template(f"{name}.jinja").render(self._facts | facts).strip()


@cache
def _templates() -> Environment:
    return Environment(
        loader=FileSystemLoader(_FOLDER),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
