import pytest

from pat_tui.ui.widgets import styled


@pytest.mark.parametrize(
    ("number", "shown"),
    [(0, "0"), (999, "999"), (1000, "1k"), (38_412, "38.4k"), (999_700, "1M"), (10**13, "10T")],
)
def test_a_count_fits_in_five_characters(number, shown):
    assert styled.count(number) == shown


@pytest.mark.parametrize(
    ("score", "shown"), [(0.0, "0"), (2.635983084, "2.63598"), (1.23456e-30, "1.2e-30")]
)
def test_a_score_is_rounded_to_fit_and_keeps_its_exponent(score, shown):
    assert styled.score(score, 7).plain == shown
