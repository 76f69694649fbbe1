"""What fuzzing has found, and what is too large for it to find. A hang ends at the timeout."""

import json
import struct
import sys

import pytest

from pat_tui.agent.tool_formats import NativeCalls
from pat_tui.catalog.presets import find_preset
from pat_tui.catalog.tasks import load_task
from pat_tui.cli.commands import sweep
from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.inference.chat import (
    ContextOverflow,
    Message,
    Reply,
    ToolCall,
    Usage,
    json_object,
)
from pat_tui.serving.api.errors import ServerError, reported
from pat_tui.serving.api.stream import ReplyStream
from pat_tui.serving.weights.gguf_header import read_header
from tests.fuzz.test_files import load_a_sheet, load_prices
from tests.fuzz.test_messages import fault_of, frame, result_of
from tests.serving.weights.test_gguf_header import PLAIN, shape
from tests.support import foreign

pytestmark = pytest.mark.timeout(60)

# Some depth among these is just shallow enough for json.loads, and too deep for what follows it.
DEPTHS = range(sys.getrecursionlimit() - 120, sys.getrecursionlimit())


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PAT_CACHE", str(tmp_path / "cache"))


def brief(value):
    return repr(value)[:30]


def nested(depth):
    return '{"message": ' + "[" * depth + "]" * depth + "}"


def aliases(line):
    return "a0: &a0 {x: 1}\n" + "".join(line.format(n + 1, n) for n in range(30))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a." * 400_000 + "a = 1", "a key has over 64 parts"),
        ("[" + "'a' . \"b\"." * 90_000 + "a]", "a key has over 64 parts"),
        ("input = " + "[" * 300 + "]" * 300, "nests over 64 levels"),
        ("gpu_hour = 0x" + "f" * 5000, "over 100 digits"),
    ],
    ids=brief,
)
def test_toml_that_is_too_deep_or_too_long_is_refused(tmp_path, text, cause):
    (file := tmp_path / "prices.toml").write_text(text)
    with pytest.raises(BadInput, match=cause):
        load_prices(file)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (aliases("a{0}: &a{0} {{<<: [*a{1}, *a{1}]}}\n"), "over 100,000 values"),
        (aliases("a{0}: &a{0} [*a{1}, *a{1}]\n"), "over 100,000 values"),
        ("a: &a [*a]", "nests over 64 levels"),
        ("a: " + "[" * 100_000, "nests over 64 levels"),
        ("- " * 100_000, "nests over 64 levels"),
        ("a: 1" + ":1" * 1000, "over 100 digits"),
        *(
            (f"a: {value}", "not valid YAML")
            for value in ("!!bool es", "!!int ''", "!!timestamp x")
        ),
    ],
    ids=brief,
)
def test_yaml_that_explodes_or_mistypes_a_value_is_refused(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        load_task(str(foreign.openevolve(tmp_path / "task", **{"config.yaml": text})))


def test_escaped_surrogates_in_yaml_become_text_that_can_be_stored(tmp_path):
    config = r'prompt: {system_message: "\ud83d\ude00 \ud800"}'
    task = load_task(str(foreign.openevolve(tmp_path / "task", **{"config.yaml": config})))
    assert task.instruction.startswith("\U0001f600 \ufffd")


@pytest.mark.parametrize(
    "line", [r'workdir = "/a\u0000"', r'env = {A = "\u0000"}', r'env = {"\u0000" = "a"}']
)
def test_a_nul_never_reaches_a_containers_settings(tmp_path, line):
    with pytest.raises(BadInput, match="NUL"):
        load_task(str(foreign.harbor(tmp_path / "task", toml=f"[environment]\n{line}")))


def test_a_preset_in_an_unknown_users_home_is_missing():
    with pytest.raises(BadInput, match="is missing"):
        find_preset("~nobody-at-all/model.toml")


def test_a_misspelt_key_in_an_optional_table_gets_the_nearest_one(tmp_path):
    (file := tmp_path / "m.toml").write_text('server.url = "x"\n[prices]\ninptu = 1\noutput = 1')
    with pytest.raises(BadInput, match="Did you mean input"):
        find_preset(str(file))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('dollars = "' + "1" * 900_000 + 'x"', "not a number of dollars"),
        (f"vary.tokens = {list(range(1, 100_000))}", "at most 500"),
        ("task = " + json.dumps(["prime-sums"] * 50_000), "at most 500"),
    ],
    ids=brief,
)
def test_a_sweep_file_with_an_endless_value_is_refused(tmp_path, line, cause):
    task = "" if line.startswith("task") else 'task = "prime-sums"'
    (file := tmp_path / "sweep.toml").write_text(f"{task}\nteams = 1\nteam_sizes = 1\n{line}")
    with pytest.raises(BadInput, match=cause):
        sweep.command([str(file), "--dry-run"], standalone_mode=False)


@pytest.mark.parametrize(
    ("filler", "cause"), [(",x", "over 16,384 columns"), ("\n", "over 2,000,000 lines")]
)
def test_a_sheet_of_endless_columns_or_empty_lines_is_refused(tmp_path, filler, cause):
    (file := tmp_path / "x.csv").write_text("team_size,score" + filler * (limits.CSV_LINES + 1))
    with pytest.raises(BadInput, match=cause):
        load_a_sheet(file, limits.CSV_BYTES)


async def test_an_error_of_any_depth_is_a_fault():
    for depth in DEPTHS:
        assert isinstance(await fault_of(400, nested(depth).encode()), ServerError)
        with pytest.raises(ServerError):
            ReplyStream().feed(f'data: {{"error": {nested(depth)}}}\n'.encode())


def test_arguments_too_deep_to_write_out_again_are_malformed():
    for depth in DEPTHS:
        calls = (ToolCall("c", "shell", nested(depth)),)
        reply = Reply(Message("assistant", "", calls=calls), False, Usage(), 1.0)
        assert NativeCalls([]).remembered(reply, calls).calls[0].arguments == "{}"
    assert json_object(nested(limits.NESTING - 1))


def test_an_error_that_repeats_itself_is_still_understood():
    assert isinstance(reported("Request too large for " * 100_000), ServerError)
    assert isinstance(reported("Request too large for m on tokens per min"), ContextOverflow)


@pytest.mark.parametrize("fields", [{"status": 2**63}, {"cut": -1}])
async def test_an_answer_that_no_supervisor_would_give_is_a_crash(fields):
    line = json.dumps({"status": 0, "ending": "exited"} | fields).encode() + b"\n"
    assert (await result_of(frame(line))).ending == "crash"


@pytest.mark.parametrize(
    "keys", [{"attention.key_length": -257}, {"context_length": 0}, {"embedding_length": 1e300}]
)
def test_a_shape_that_no_model_has_is_refused(keys):
    with pytest.raises(BadInput, match="does not describe"):
        shape("llama", PLAIN | keys)


@pytest.mark.parametrize(
    "start",
    [
        struct.pack("<QQ", 0, 2**26),
        struct.pack("<QQ", 2**26, 0),
        struct.pack("<QQQIIQ", 0, 1, 0, 9, 8, 2**26),
    ],
    ids=["keys", "tensors", "strings"],
)
def test_a_damaged_count_in_a_large_model_is_not_counted_out(tmp_path, start):
    with (file := tmp_path / "model.gguf").open("wb") as model:
        model.write(b"GGUF\3\0\0\0" + start)
        model.truncate(2**32)  # zeros, as where a download has left a hole
    with pytest.raises(BadInput, match="damaged"):
        read_header(file)
