"""The list of tools, their schemas as a model sees them, and checking a model's calls."""

from collections.abc import Collection
from functools import cache
from pkgutil import resolve_name
from typing import Any

from pydantic import ValidationError

from pat_tui.agent.tools.tool import BadCall, Tool
from pat_tui.domain.inference.chat import ToolCall, ToolSpec, json_object

# Each tool as FILE:CLASS, in the order in which models are sent them.
_TOOLS = (
    "shell:RunShell",
    "write_file:WriteFile",
    "submit:Submit",
    "forum_post:ForumPost",
    "forum_list:ForumList",
    "forum_read:ForumRead",
)
TEAM_TOOLS: list[type[Tool]] = [resolve_name(f"pat_tui.agent.tools.{tool}") for tool in _TOOLS]
SOLO_TOOLS = [tool for tool in TEAM_TOOLS if not tool.needs_forum]


@cache
def tool_spec(tool: type[Tool], description: str) -> ToolSpec:
    schema = tool.model_json_schema()
    return ToolSpec(tool.name, description, _types_only(schema, schema.get("$defs", {})))


def _types_only(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Drops titles and bounds: every token is paid for, and large bounds make a huge grammar."""
    schema = schema.get("anyOf", [schema])[0]  # an optional argument, without its null
    if "$ref" in schema:
        schema = definitions[schema["$ref"].removeprefix("#/$defs/")]
    kept = {key: schema[key] for key in ("type", "enum") if key in schema}
    if "items" in schema:
        kept["items"] = _types_only(schema["items"], definitions)
    if "properties" in schema:
        fields = schema["properties"].items()
        kept["properties"] = {name: _types_only(field, definitions) for name, field in fields}
        kept["required"] = schema.get("required", [])
    return kept


def check_call(call: ToolCall, tools: Collection[type[Tool]]) -> Tool:
    """The call, ready to run. Raises BadCall if it names none of `tools` or has bad arguments."""
    known = {tool.name: tool for tool in tools}
    if call.name not in known:  # the name is not echoed: a solo agent must not hear of a forum
        raise BadCall(f"There is no such tool. The tools are: {', '.join(known)}.")
    arguments = json_object(call.arguments.strip() or "{}")
    if arguments is None:
        raise BadCall("The arguments are not a valid JSON object.")
    try:
        return known[call.name].model_validate(arguments)
    except ValidationError as error:
        faults = (
            f"{fault['loc'][0]}: {fault['msg'].removeprefix('Value error, ')}."
            for fault in error.errors()
        )
        raise BadCall(" ".join(faults)) from None
