"""Calls that a server's parser missed."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pat_tui.agent.text_calls import looks_like_call, with_calls_from_text
from pat_tui.agent.tools.calls import ALL_TOOLS, tool_spec
from pat_tui.domain.inference.chat import Message

TOOLS = [tool_spec(tool, "") for tool in ALL_TOOLS]
ARGUMENTS = {"command": "echo `date`\nls", "timeout": 5}
JSON = json.dumps({"name": "shell", "arguments": ARGUMENTS})
XML = (
    "<function=shell>\n<parameter=command>\necho `date`\nls\n</parameter>\n"
    "<parameter=timeout>\n5\n</parameter>\n</function>"
)


def read(content, reasoning=""):
    message = with_calls_from_text(Message("assistant", content, reasoning), TOOLS)
    return [(call.name, json.loads(call.arguments)) for call in message.calls], message


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("before", ["", "I will look at `ls`.\n\n"])
@pytest.mark.parametrize("closing", ["", "\n</tool_call>"])
@pytest.mark.parametrize("opening", ["", "<tool_call>\n"])
@pytest.mark.parametrize("body", [JSON, XML, JSON.replace("\\n", "\n")])
def test_a_call_is_read_with_or_without_its_tags(body, opening, closing, before, count):
    calls, message = read(before + "\n".join([opening + body + closing] * count))
    assert (calls, message.content) == ([("shell", ARGUMENTS)] * count, before.strip())


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{JSON}\n```",
        f"alley{JSON}alley",
        f"```xml\n<tool_call>\n{XML}\n</tool_call>\n```",
        f"[TOOL_CALLS][{JSON}]",
        f"<|python_tag|>{JSON.replace('arguments', 'parameters')}",
        f"Let me look.<tool_call>{JSON}</tool_call>",
        f"<tool_call>{JSON}</tool_call>\nNow I wait.",
        f"<tool_call>\n{XML.removesuffix('</function>')}</tool_call>",
        json.dumps({"arguments": json.dumps(ARGUMENTS), "name": "shell"}),
    ],
)
def test_other_forms_are_read(text):
    assert read(text)[0] == [("shell", ARGUMENTS)]


def test_a_value_stays_text_where_the_tool_takes_text():
    text = "<function=notes><parameter=text>\n {}\n\n</parameter></function>"
    assert read(text)[0] == [("notes", {"text": " {}\n"})]


def test_of_reasoning_that_was_never_closed_only_the_last_call_is_meant():
    draft = '<tool_call>{"name": "submit"}</tool_call>\nNo, not yet.\n'
    assert read("", f"{draft}<tool_call>{JSON}</tool_call>")[0] == [("shell", ARGUMENTS)]
    assert read("", draft)[0] == read("Done.", JSON)[0] == []


@pytest.mark.parametrize(
    "text",
    [
        f"A call looks like this:\n```\n<tool_call>{JSON}</tool_call>\n```",
        'I could send `<tool_call>{"name": "submit"}</tool_call>`',
        f"The form <tool_call>{JSON}</tool_call> is one that I will not use.",
        f"{JSON}\nThat would be wrong.",
        '{"name": "Ada", "arguments": {}}',
        '{"name": "shell", "age": 3}',
    ],
)
def test_what_is_only_quoted_is_not_run(text):
    assert read(text) == ([], Message("assistant", text))


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>{JSON[:-9]}</tool_call>",
        XML.replace("</parameter>", "", 1),
        XML[:-20],
        "<tool_call>shell<arg_key>command</arg_key><arg_value>ls</arg_value></tool_call>",
    ],
)
def test_a_broken_call_is_not_guessed_at(text):
    assert (read(text)[0], looks_like_call(text)) == ([], True)


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from([*XML.splitlines(), JSON, *'`{}"\n', "```", '{"name"', "\\ud800"])))
def test_any_text_gives_calls_that_can_be_stored(pieces):
    for call in with_calls_from_text(Message("assistant", "".join(pieces)), TOOLS).calls:
        assert (call.name + call.arguments).encode()
