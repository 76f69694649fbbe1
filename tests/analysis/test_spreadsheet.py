import pytest

from pat_tui.analysis import TokenPrices, report, to_json
from pat_tui.analysis.data.prices import read_prices
from pat_tui.domain.errors import BadInput
from tests.analysis.made import reasons, scores_of

CLEAN = "task,team_size,score,tokens\ncafé,1,2.5,1200\ncafé,1,-4.125,1300\ncafé,2,1234.5,2500\n"


def read(tmp_path, content, **options):
    file = tmp_path / "scores.csv"
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return report(file, **options)


SAVED = {
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "a BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "a title": f'"Scores, March",,,\n,,,\n{CLEAN}',
    "a separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "other headings": CLEAN.replace("task,team_size,score", " Task ,Team Size,SCORE"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "a repeated header": CLEAN.replace("café,2", "task,team_size,score,tokens\ncafé,2"),
    "other columns": CLEAN.replace("tokens", "tokens,notes").replace("1200", '1200,"a\nb"'),
    "accountants' negatives": CLEAN.replace("-4.125", "(4.125)"),
    "thousands": CLEAN.replace("1234.5,2500", '"1,234.5","2,500"'),
    "all at once": "\ufeffErgebnisse;;;\r\n\r\nTASK;Team_Size;Score;Tokens\r\n"
    "café;1,0;2,5;1.200\r\n;;;\r\ncafé;1;\u22124,125;1\u00a0300\r\ncafé;2;1.234,5;2,5E+03",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_report(tmp_path, form):
    assert to_json(read(tmp_path, SAVED[form])) == to_json(read(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\nteam_size,Score\n1,2\n1,abc\n", 'row 5, column Score: "abc" is not a number'),
        ("team_size,score\n1,nan\n", "row 2, column score"),
        ("team_size,score\n1,1e999\n", "row 2, column score"),
        ("team_size,score\n1.5,2\n", "row 2, column team_size"),
        ("team_size,score\n,2\n", "row 2, column team_size: an empty cell"),
        ("team_size,score,dollars\n1,2,-3\n", "row 2, column dollars"),
        ("team_size,score,direction\n1,2,up\n", "row 2, column direction"),
        ("team_size,score,direction\n1,2,min\n1,2,max\n", "row 3: the direction differs"),
        ('team_size,score\n1,"1,234"\n', "row 2, column score: the mark in"),
        ("team_size,score\n1,2,5\n", "row 2, column 3 has a value but no heading"),
        ('team_size,score,label\n1,2,"a\n1,3,b\n', "row 2: a quote is never closed"),
        ("team_size,score,Score\n1,2,3\n", "two columns named score"),
        ("team_size,scores\n1,2\n", "no header row with score\nRename scores?"),
        ("team_size,score\n", "no rows under its header"),
        ("", "no header row"),
        (b"PK\x03\x04", "is a workbook"),
        (bytes(range(256)), "is not plain text"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, content, message):
    with pytest.raises(BadInput) as raised:
        read(tmp_path, content)
    assert message in str(raised.value)


def test_rows_with_no_score_or_with_a_reason_are_left_out_by_name(tmp_path):
    found = read(tmp_path, "team_size,score,left_out,label\n1,2,,'=a\n1,,,'=a\n1,9,lost,'=a\n")
    assert (scores_of(found), found.groups[0].label) == ([2], "=a")
    assert reasons(found) == {"row 3": "its score is empty", "row 4": "lost"}


def test_a_column_that_looks_like_a_setting_is_warned_of(tmp_path):
    found = read(tmp_path, "team_size,score,Model,lable,notes\n1,2,a,b,c\n")
    assert "does not read Model and lable." in found.warnings[0]


def test_any_column_can_be_the_metric(tmp_path):
    found = read(tmp_path, "team_size,score,Holdout\n1,2,7\n1,3,5\n", metric="holdout")
    assert [point.value for point in found.groups[0].expected_best] == [6, 5]


def test_a_failed_team_keeps_its_score_and_needs_no_metric(tmp_path):
    text = "team_size,score,failed,holdout\n1,2,0,7\n1,-5,1,\n"
    assert (scores_of(read(tmp_path, text)), read(tmp_path, text).groups[0].failures) == (
        [-5, 2],
        1,
    )
    assert scores_of(read(tmp_path, text, metric="holdout")) == [-5, 7]


def test_a_row_of_totals_is_no_team_and_odd_spaces_split_no_pool(tmp_path):
    found = read(tmp_path, "task,team_size,score\na b,1,2\na\u00a0b,1,3\nTotal,2,5\n")
    assert [group.samples for group in found.groups] == [2]
    assert "row 4 (Total) is not read" in found.warnings[0]


def test_a_file_given_twice_counts_once(tmp_path):
    read(tmp_path, CLEAN)
    found = report(tmp_path / "scores.csv", tmp_path / "scores.csv")
    assert (found.groups[0].samples, "repeats a file" in found.warnings[0]) == (2, True)


def test_prices_are_read_for_the_gpu_for_a_model_and_for_the_rest(tmp_path):
    file = tmp_path / "prices.toml"
    own = '[Models."Qwen3.8-27B"]\ninput = 3\ncached = 0.5\noutput = 4\n'
    file.write_text(f"GPU_hour = 2\ninput = 1\noutput = 2\n{own}", encoding="utf-8-sig")
    prices = read_prices(file)
    assert prices.of_gpu_time(1800) == 1
    assert prices.for_model("qwen3.8-27b").per_million_tokens == TokenPrices(3, 0.5, 4)
    assert prices.for_model("other").per_million_tokens == TokenPrices(1, 1, 2)
    assert prices.unused(["other"]) == ["qwen3.8-27b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gpu_hour = 4,54", "is not valid TOML"),
        ("gpu_hours = 1", "Did you mean gpu_hour?"),
        ("gpu_hour = -1", "not a price"),
        ("gpu_hour = nan", "not a price"),
        ("gpu_hour = true", "not a price"),
        ("input = 1", "has no output price"),
        ("[models.qwen3.8-27b]\ninput = 1", "whole name in quotes"),
        ("models = 3", "should be a table"),
        ("", "gives no prices"),
    ],
)
def test_a_bad_prices_file_says_what_to_fix(tmp_path, content, message):
    (tmp_path / "prices.toml").write_text(content)
    with pytest.raises(BadInput) as raised:
        read_prices(tmp_path / "prices.toml")
    assert message in str(raised.value)
