"""The six tools as a model sees them, and checking the calls that it makes."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from pat_tui.domain import limits
from pat_tui.domain.inference.chat import ToolCall, ToolSpec, json_object
from pat_tui.domain.text import well_formed


class BadCall(Exception):
    """The model's mistake. Its text is the call's result."""


def _argument(text: str) -> str:
    if "\0" in text or len(text.encode()) > limits.COMMAND_BYTES:
        raise ValueError(f"should have no NUL and at most {limits.COMMAND_BYTES:,} bytes")
    return text


def _title(text: str) -> str:
    if not (title := " ".join(text.split())):
        raise ValueError("should not be empty")
    return title


_Clean = BeforeValidator(lambda value: well_formed(value) if isinstance(value, str) else value)
_Argument = AfterValidator(_argument)


class Call(BaseModel):
    name: ClassVar[str]


class RunShell(Call):
    name = "shell"
    command: Annotated[str, _Clean, _Argument]
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None


class WriteFile(Call):
    name = "write_file"
    path: Annotated[str, Field(min_length=1, max_length=4096), _Clean, _Argument]
    content: Annotated[str, _Clean]


class Submit(Call):
    name = "submit"


class ForumPost(Call):
    name = "forum_post"
    title: Annotated[str, Field(max_length=limits.POST_TITLE), _Clean, AfterValidator(_title)]
    body: Annotated[str, Field(max_length=limits.POST_BODY), _Clean]
    reply_to: int | None = None


class ForumList(Call):
    name = "forum_list"


class ForumRead(Call):
    name = "forum_read"
    id: int


SOLO_TOOLS: tuple[type[Call], ...] = (RunShell, WriteFile, Submit)
TEAM_TOOLS: tuple[type[Call], ...] = (*SOLO_TOOLS, ForumPost, ForumList, ForumRead)


def tool_spec(tool: type[Call], description: str) -> ToolSpec:
    """Bare types only: every token is paid for, and large bounds make a huge grammar."""
    schema = tool.model_json_schema()
    properties = {
        name: {"type": field.get("anyOf", [field])[0]["type"]}
        for name, field in schema["properties"].items()
    }
    required = schema.get("required", [])
    return ToolSpec(
        tool.name, description, {"type": "object", "properties": properties, "required": required}
    )


def check_call(call: ToolCall, tools: Sequence[type[Call]]) -> Call:
    known = {tool.name: tool for tool in tools}
    if call.name not in known:  # the name is not echoed: a solo agent gets no word of a forum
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
