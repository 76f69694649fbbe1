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
    """A hash of the bundled templates, with the user's `own` replacing those of the same name."""
    digest = hashlib.sha256()
    for name, text in {**bundled_templates(), **own}.items():
        digest.update(f"{name}.jinja\0{text}\0".encode())
    return digest.hexdigest()


def check_prompts(spec: RunSpec) -> None:
    """Renders every template in every way, so that a faulty one fails before the run starts."""
    for native in (True, False):
        prompts = Prompts(spec, native_tools=native)
        variables: dict[str, dict[str, object]] = {
            "interrupted": {"begun": native},
            "moved": {"team": "t1", "others": 1},
        }
        for tool in TEAM_TOOLS:
            prompts.description(tool.name)
        for note in get_args(Note):
            prompts.note(note, **variables.get(note, {}))
        prompts.summary(Submission(1, Verdict("valid", 1.0)) if native else None, ["Turn 1"])


class Prompts:
    """A run's prompts. The opening names no agent or team, so all agents share its KV cache."""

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
        self._variables = {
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
        # A user's own system prompt goes to every model, or an ablation could have no effect.
        parts = ["system"] if native_tools or "system" in spec.prompts else []
        parts += [] if native_tools else ["system-actions"]
        system = "\n\n".join(map(self._render, parts))
        self.opening = (Message("system", system), Message("user", self._render("task")))

    def description(self, tool: str) -> str:
        return self._render("tools", tool=tool)

    def note(self, name: Note, **variables: object) -> Message:
        return Message("note", self._render(name, **variables))

    def summary(self, best: Submission | None, recalled: Sequence[str]) -> str:
        score = format_score(best.score if best else None)
        return self._render("summary", best=best, score=score, recalled=recalled)

    def _render(self, name: str, **variables: object) -> str:
        variables = self._variables | variables
        try:
            return self._templates.get_template(name).render(variables).strip()
        except Exception as error:  # a template can raise anything that Python can
            raise BadInput(
                f"the prompt {name}, line {_line(error)}: {error}",
                f"It is a Jinja template, and can use: {', '.join(variables)}.",
            ) from None


def _line(error: Exception) -> int | None:
    if isinstance(error, TemplateSyntaxError):
        return error.lineno
    frames = traceback.extract_tb(error.__traceback__)
    return next((frame.lineno for frame in frames[::-1] if frame.filename == "<template>"), 1)
