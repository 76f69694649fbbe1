"""Everything that pat says to an agent, from the templates in prompts/."""

import hashlib
import traceback
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from jinja2 import DictLoader, StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from pat_tui.agent.tools.calls import TEAM_TOOLS
from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.inference.chat import Message
from pat_tui.domain.units import format_score
from pat_tui.domain.verdict import Submission, Verdict

Note = Literal["continue", "cut-off", "many-calls", "interrupted", "moved"]


@cache
def bundled_templates() -> Mapping[str, str]:
    files = sorted(Path(__file__).with_name("prompts").glob("*.jinja"))
    return {file.stem: file.read_text(encoding="utf-8") for file in files}


def prompts_hash(own: Mapping[str, str]) -> str:
    """Of the bundled templates, with the user's `own` in their places."""
    digest = hashlib.sha256()
    for name, text in {**bundled_templates(), **own}.items():
        digest.update(f"{name}.jinja\0{text}\0".encode())
    return digest.hexdigest()


def check_prompts(spec: RunSpec) -> None:
    """Renders every template in every way, so that none can fail in the middle of the night."""
    for native in (True, False):
        prompts = Prompts(spec, native_tools=native)
        facts: dict[str, dict[str, object]] = {
            "interrupted": {"begun": native},
            "moved": {"team": "t1", "others": 1},
        }
        for tool in TEAM_TOOLS:
            prompts.description(tool.name)
        for note in get_args(Note):
            prompts.note(note, **facts.get(note, {}))
        prompts.summary(Submission(1, Verdict("valid", 1.0)) if native else None, ["Turn 1"])


class Prompts:
    """The opening names no agent or team, so that all of a run's agents share its cache."""

    def __init__(self, spec: RunSpec, *, native_tools: bool) -> None:
        settings = spec.task.settings
        self.native_tools = native_tools
        self.unused = spec.prompts.keys() & {"system-actions" if native_tools else "tools"}
        self._templates = SandboxedEnvironment(
            loader=DictLoader({**bundled_templates(), **spec.prompts}),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._facts = {
            "instruction": spec.task.instruction,
            "peers": spec.team_size - 1,
            "forum": spec.has_forum,
            "budget": str(spec.budget),
            "paths": settings.submission.paths,
            "higher": spec.direction == "maximize",
            "deadline": settings.verifier.when == "deadline",
            "data": spec.task.data is not None,
            "native": native_tools,
            "limits": limits,
        }
        # A system prompt of the user's reaches every model, or an ablation could change nothing.
        parts = ["system"] if native_tools or "system" in spec.prompts else []
        parts += [] if native_tools else ["system-actions"]
        system = "\n\n".join(map(self._render, parts))
        self.opening = (Message("system", system), Message("user", self._render("task")))

    def description(self, tool: str) -> str:
        return self._render("tools", tool=tool)

    def note(self, name: Note, **facts: object) -> Message:
        return Message("note", self._render(name, **facts))

    def summary(self, best: Submission | None, recalled: Sequence[str]) -> str:
        score = format_score(best.score if best else None)
        return self._render("summary", best=best, score=score, recalled=recalled)

    def _render(self, name: str, **facts: object) -> str:
        facts = self._facts | facts
        try:
            return self._templates.get_template(name).render(facts).strip()
        except Exception as error:  # a template is a program, and can fail as any does
            raise BadInput(
                f"the prompt {name}, line {_line(error)}: {error}",
                f"It is a Jinja template, and can use: {', '.join(facts)}.",
            ) from None


def _line(error: Exception) -> int | None:
    if isinstance(error, TemplateSyntaxError):
        return error.lineno
    frames = traceback.extract_tb(error.__traceback__)
    return next((frame.lineno for frame in frames[::-1] if frame.filename == "<template>"), 1)
