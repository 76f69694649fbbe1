import subprocess
import sys

import pytest

from pat_tui.catalog.tasks import load_task
from pat_tui.domain.verdict import parse_verdict

TASK = load_task("prime-sums")
TWELVE = b"1 2 3 4 5 6 7 8 9 10 11 12"  # the sums run from 3 to 33, and hold 10 primes


def judge(folder, content=None):
    if content is not None:
        (folder / "numbers.txt").write_bytes(content)
    command = [sys.executable, "-S", "verify.py", folder]
    return parse_verdict(subprocess.check_output(command, cwd=TASK.verifier, text=True))


def test_the_starting_workspace_is_valid():
    assert judge(TASK.workspace).score == 2


@pytest.mark.parametrize(
    ("content", "score"),
    [
        (TWELVE, 10),
        (TWELVE + b" 100 5000", 10),
        (b"1 1 1 2", 1),
        (b"2 4 6", 0),
        (b"7", 0),
        (b"\xef\xbb\xbfnumbers = [1,\r\n2, 3]\xff", 2),
    ],
)
def test_different_primes_from_the_first_twelve_different_numbers_count(tmp_path, content, score):
    assert judge(tmp_path, content).score == score


@pytest.mark.parametrize(
    "content",
    [None, b"", b"no digits", b"0 2", b"1 1000", b"9" * 4000, b"1 " * 2001],
    ids=["missing", "empty", "words", "zero", "too high", "huge number", "large file"],
)
def test_an_unusable_list_is_invalid_with_a_reason(tmp_path, content):
    verdict = judge(tmp_path, content)
    assert verdict.status == "invalid"
    assert verdict.feedback
