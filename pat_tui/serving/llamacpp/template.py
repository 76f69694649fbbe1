"""A model's chat template: what its text shows, and how pat's own llama-server is given it."""

import json
import re
from datetime import datetime
from pathlib import Path

from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.serving.weights.gguf_header import read_header

_DATE = re.compile(r"\b(strftime_now|date_string|datetime)\b")
_DIRECTIVE = re.compile(r"%[-_0^]?[a-zA-Z]")
_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_REASONING = re.compile(r"think\w*\|?[>\]]|thinking|reasoning", re.IGNORECASE)
_EFFORT = re.compile(r"\breasoning_(effort|strength)\b")


def template_of(model: ModelSpec, weights: Path) -> str:
    """The preset's template, or else the GGUF file's own. Empty if there is neither."""
    if model.template is not None:
        return model.template
    header, key = read_header(weights), "tokenizer.chat_template"
    return str(header.get(f"{key}.tool_use") or header.get(key) or "")


def has_reasoning(template: str) -> bool:
    return bool(_REASONING.search(_COMMENT.sub("", template)))


def has_effort(template: str) -> bool:
    return bool(_EFFORT.search(_COMMENT.sub("", template)))


def date_variables(template: str, now: datetime) -> dict[str, str]:
    """The date variables that the template reads, which llama-server sets for each request."""
    usual = {"date_string": f"{now:%d %b %Y}", "datetime": f"{now:%b %d %Y}"}
    return {name: usual[name] for name in _DATE.findall(template) if name in usual}


def with_fixed_date(template: str, now: datetime) -> str:
    """The template with its date fixed at `now`. A new date would spoil every agent's cache."""
    lines = [
        f"{{% set {name} = {json.dumps(value)} %}}"
        for name, value in date_variables(template, now).items()
    ]
    if "strftime_now" in template:  # a macro hides the server's function of that name
        filters = "".join(
            f" | replace({json.dumps(directive)}, {json.dumps(now.strftime(directive))})"
            for directive in sorted(set(_DIRECTIVE.findall(template)))
        )
        lines.append(f"{{% macro strftime_now(format) %}}{{{{ format{filters} }}}}{{% endmacro %}}")
    return "\n".join([*lines, template])  # the server drops a newline that follows a block


def template_options(model: ModelSpec, weights: Path, folder: Path) -> list[str]:
    """llama-server's flags for the template. `folder` is private, and outlasts every replica.

    Reasoning needs no flag: its effort and budget go with each request.
    """
    template = template_of(model, weights)
    fixed = with_fixed_date(template, datetime.now().astimezone())
    if model.template is None and fixed == template:
        return []
    file = folder / "template.jinja"
    file.write_text(fixed, encoding="utf-8")
    return ["--chat-template-file", str(file)]
