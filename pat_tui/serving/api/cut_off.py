"""Telling that a reply broke off at its cap on tokens, when the server says that it ended well."""

import re
from typing import cast

from pat_tui.domain.inference.chat import ChatRequest, Message, ToolCall, json_object

_STRING = re.compile(r'"(?:[^"\\]++|\\.?)*+("?)', re.DOTALL)


def broke_off(request: ChatRequest, message: Message, *, at_cap: bool, counted: bool) -> bool:
    """`counted` is whether the server gave a count of tokens, without which `at_cap` may be missed.

    A reply that is whole is never taken for cut off, even at the cap.
    """
    if not message.calls:
        if request.schema:
            return (at_cap or not counted) and _is_open(message.content)
        return at_cap and bool(message.reasoning) and not message.content
    last = message.calls[-1]
    if at_cap:
        return _lacks_arguments(request, last)
    return not counted and _is_open(last.arguments)


def _is_open(text: str) -> bool:
    """Whether it begins a JSON object, and ends inside a string or before the last brace."""
    if not text.lstrip().startswith("{"):
        return False
    bare = _STRING.sub("", text)
    return "" in _STRING.findall(text) or bare.count("{") > bare.count("}")


def _lacks_arguments(request: ChatRequest, call: ToolCall) -> bool:
    """A server that closes the JSON for the model leaves out the arguments that never came."""
    if (arguments := json_object(call.arguments or "{}")) is None:
        return True
    schema = next((tool.parameters for tool in request.tools if tool.name == call.name), {})
    return not arguments.keys() >= set(cast(list[str], schema.get("required", [])))
