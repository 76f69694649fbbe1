import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pat_tui.domain.terminal import as_on_terminal


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("\x1b[1;32mok\x1b[0m \x1b[38;2;1;2;3mtoo\x1b(B\x1b[m", "ok too"),
        (" 10%\r 50%\r100%\r\ndone\r\n", "100%\ndone\n"),
        ("a long line\rshort", "shortg line"),
        ("a long line\r\x1b[Kshort", "short"),
        ("|\b/\b-", "-"),
        ("a 1\nb 1\n\x1b[2Aa 2\nb 2\n", "a 2\nb 2\n"),
        ("\x1b]0;title\x07\x1b]8;;file:x\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("\x1b[?25lhidden\x1b[?25h", "hidden"),
    ],
)
def test_output_is_left_as_a_terminal_would_leave_it(output, shown):
    assert as_on_terminal(output) == shown


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from(["\x1b[", "\x1b", "999999", *"ABCDEFGJKm]\r\n\bx"])).map("".join))
def test_no_escape_is_left_and_the_text_never_grows(output):
    shown = as_on_terminal(output)
    assert len(shown) <= len(output)
    assert not {"\x1b", "\r", "\b"} & set(shown)
