"""The list of tools, their schemas as a model sees them, and checking a model's calls."""

from collections.abc import Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any

from pydantic import ValidationError

from pat_tui.agent.tools.tool import BadCall, Tool
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.inference.chat import ToolCall, ToolSpec, json_object
from pat_tui.domain.text import one_line, well_formed

# Each tool as FILE:CLASS, in the order in which models are sent them.
_TOOLS = (
    "shell:RunShell",
    "write_file:WriteFile",
    "edit_file:EditFile",
    "submit:Submit",
    "checkout:Checkout",
    "notes:WriteNotes",
    "forum_post:ForumPost",
    "forum_list:ForumList",
    "forum_read:ForumRead",
)
ALL_TOOLS: list[type[Tool]] = [resolve_name(f"pat_tui.agent.tools.{tool}") for tool in _TOOLS]


def tools_of(spec: RunSpec) -> list[type[Tool]]:
    known = [tool for tool in ALL_TOOLS if tool.since <= spec.agent_version]
    return [tool for tool in known if spec.has_forum or not tool.needs_forum]


@cache
def tool_spec(
    tool: type[Tool], description: str, withheld: frozenset[str] = frozenset()
) -> ToolSpec:
    schema = tool.model_json_schema()
    for name in withheld:
        del schema["properties"][name]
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


def check_call(call: ToolCall, tools: Mapping[type[Tool], ToolSpec]) -> Tool:
    """The call, ready to run. Raises BadCall if it names none of `tools` or has bad arguments."""
    known = {tool.name: tool for tool in tools}
    if call.name not in known:  # the name is not echoed: a solo agent must not hear of a forum
        raise BadCall(f"There is no such tool. The tools are: {', '.join(known)}.")
    arguments = json_object(call.arguments.strip() or "{}")
    if arguments is None:
        raise BadCall("The arguments are not a valid JSON object.")
    tool = known[call.name]
    offered = tools[tool].arguments
    given = [name for name, value in arguments.items() if value is not None]
    if unknown := [name for name in given if name not in offered]:
        names = one_line(well_formed(", ".join(unknown)), 100)
        takes = f"takes only {', '.join(offered)}" if offered else "takes no arguments"
        raise BadCall(f"Nothing was run: {tool.name} {takes}, and you gave {names}.")
    try:
        return tool.model_validate(arguments)
    except ValidationError as error:
        faults = (
            f"{fault['loc'][0]}: {fault['msg'].removeprefix('Value error, ')}."
            for fault in error.errors()
        )
        raise BadCall(" ".join(faults)) from None
