from pat_tui.domain.text import cut_middle, one_line, plain, well_formed


def test_terminal_controls_are_spelled_out():
    assert plain("\x1b[2Ja\r\n\tb\r\u202e") == "\\x1b[2Ja\n\tb\\r\\u202e"


def test_lone_surrogates_are_replaced_and_pairs_are_joined():
    assert well_formed("a\ud800b\ud83d\ude00") == "a\ufffdb\U0001f600"


def test_a_cut_keeps_both_ends_and_counts_what_is_missing():
    assert cut_middle("abcdefghij", 10) == "abcdefghij"
    assert cut_middle("abcdefghij", 4) == "ab\n[... 6 characters cut from the middle ...]\nij"


def test_one_line_has_no_breaks_and_keeps_to_its_limit():
    assert one_line("one\n  two\tthree", 10) == "one two t…"
