import pytest

from pat_tui.analysis import report, to_json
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
    "bars": CLEAN.replace(",", "|"),
    "decimal commas in quotes": CLEAN.replace("2.5", '"2,5"')
    .replace("-4.125", '"-4,125"')
    .replace("1234.5", '"1234,5"'),
    "a title that names a column": "Scores, team size, cost\n" + CLEAN.replace(",", ";"),
    "a comma in a heading": CLEAN.replace(",", ";").replace("tokens", "tokens;a, b, c, d, e, f"),
    "quoted and wrapped headings": CLEAN.replace("team_size,score", '"Team\nsize" , "score"'),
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


@pytest.mark.parametrize(
    ("content", "column", "cell"),
    [
        ('team_size,score\n1,"1,234"', "score", "1,234"),
        ("team_size;score\n1;1.234", "score", "1.234"),
        ('team_size,score,dollars\n1,2.635,"0,5"', "score", "2.635"),
        ("team_size\tscore\tdollars\n1\t2.635\t0,5", "score", "2.635"),
        ("team_size;score;dollars\n1;2,635;0.5", "score", "2,635"),
        ('team_size,score,dollars\n1,"0,5",2.635', "dollars", "2.635"),
        ('team_size,score\n1,2.635\n1,"0,5"', "score", "2.635"),
        ('team_size,score\n1,"2,635"\n1,"0,5"\n1,0.5', "score", "2,635"),
        ("team_size,score,tokens\n1,2.5,1.200", "tokens", "1.200"),
        ("team_size,score\n5.000,2", "team_size", "5.000"),
    ],
)
def test_a_number_with_two_possible_values_is_refused(tmp_path, content, column, cell):
    with pytest.raises(BadInput) as raised:
        read(tmp_path, content)
    assert f'row 2, column {column}: the mark in "{cell}"' in raised.value.cause
    assert f"{cell.replace(',', '.')}0 or as {cell[0]}{cell[2:]}," in raised.value.fix


@pytest.mark.parametrize(
    ("rows", "scores", "tokens"),
    [
        ("1,2.635", [2.635], None),
        ("1;2,635", [2.635], None),
        ("1;2.635;;0.5", [2.635], None),
        ('1,"2,635",,"0,5"', [2.635], None),
        ('1,"2,635",,0.5', [2635], None),
        ("1;2.635;;0,5", [2635], None),
        ("1;2.635E+03", [2635], None),
        ("1;1 234,567", [1234.567], None),
        ('1,2.635\n1,"1.234,5"', [1234.5, 2635], None),
        ('1,2,"1,000"', [2], 1000),
        ("1,2,1.200", [2], 1200),
        ("1.000,2.635,1200.000", [2.635], 1200),
    ],
)
def test_a_number_is_read_where_the_signs_of_its_mark_agree(tmp_path, rows, scores, tokens):
    header = (";" if ";" in rows else ",").join(["team_size", "score", "tokens", "dollars"])
    found = read(tmp_path, f"{header}\n{rows}")
    (group,) = found.groups
    assert (group.team_size, scores_of(found), group.cost.tokens) == (1, scores, tokens)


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


@pytest.mark.parametrize("flag", ["1", "1.0", '"1,0"', "TRUE", "Yes"])
def test_a_failed_team_is_marked_in_any_usual_way(tmp_path, flag):
    found = read(tmp_path, f"team_size,score,failed\n1,0,{flag}\n1,0,0.0\n1,0,False\n1,0,\n")
    assert (found.groups[0].failures, found.warnings) == (1, ())


def test_an_unknown_mark_of_failure_is_warned_of(tmp_path):
    found = read(tmp_path, "team_size,score,failed\n1,0,WAHR\n")
    assert "the column failed has WAHR, read as 0" in found.warnings[0]


@pytest.mark.parametrize("other", ["BASE", "base.", "\uff42ase"])
def test_labels_that_are_nearly_the_same_stay_apart_with_a_warning(tmp_path, other):
    found = read(tmp_path, f"label,team_size,score\nbase,1,2\n{other},1,3\nnew,1,4\n")
    assert len(found.groups) == 3
    assert "label has {} and {}, which".format(*sorted(["base", other])) in found.warnings[0]


def test_a_row_of_totals_is_no_team_and_odd_spaces_split_no_pool(tmp_path):
    found = read(tmp_path, "task,team_size,score\na b,1,2\na\u00a0b,1,3\nTotal,2,5\n")
    assert [group.samples for group in found.groups] == [2]
    assert "row 4 (Total) is not read" in found.warnings[0]


def test_a_file_given_twice_counts_once(tmp_path):
    read(tmp_path, CLEAN)
    found = report(tmp_path / "scores.csv", tmp_path / "scores.csv")
    assert (found.groups[0].samples, "repeats a file" in found.warnings[0]) == (2, True)
