from pat_tui.store.files import File, Files
from pat_tui.ui.panes.submission import MAX_LINES, diff_text, files_text


def said(paragraphs):
    return [line for p in paragraphs if (line := (p.gutter.plain + p.text.plain).strip())]


def test_what_a_cap_left_unread_is_not_shown_as_a_change():
    old = Files({"cut": File(9, b"a\nb\nc\n"), "last": File(1, b"x")}, [])
    new = Files({"cut": File(9, b"a\n")}, ["Not all."])
    assert said(diff_text(old, new)) == [
        "cut",
        "Only its start was compared.",
        "last not compared",
        "Not all.",
    ]


def test_one_line_past_the_cap_is_noted_without_a_final_newline():
    text = b"x\n" * MAX_LINES + b"y"
    assert (
        said(files_text(Files({"f": File(len(text), text)}, [])))[-1] == "Only its start is shown."
    )
