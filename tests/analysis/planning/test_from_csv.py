import pytest

from pat_tui.analysis.planning.from_csv import pilot_of_files
from pat_tui.domain.errors import BadInput
from pat_tui.domain.verdict import Direction

HEADER = "team,team_size,spent,score\n"
CLEAN = f"{HEADER}a,1,1,0.5\na,1,4,0.75\na,1,10,0.75\nb,1,2,0.25\nb,1,10,0.25\n"


def read(text, **options):
    return pilot_of_files([("curves.csv", text)], **options)


def shapes(pilot):
    return {c.team: ([(i.spent, i.score) for i in c.improvements], c.end) for c in pilot.curves}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Pilot\n\nScore;Team Size;TEAM;Spent\n0,25;1;b;10\n0,75;1;A;4\n;;;\n0,25;1;b;2\n"
        "0,5;1;a;1\n0,75;1;a;10\n",
        f"{HEADER}a,1,1,0.5\na,1,2,0.1\na,1,4,0.6\na,1,4,0.75\na,1,10,\nb,1,2,0.25\nb,1,10,\n",
    ],
    ids=["clean", "from a spreadsheet", "every attempt"],
)
def test_a_curve_is_a_teams_best_so_far(text):
    assert shapes(read(text)) == {"a": ([(1, 0.5), (4, 0.75)], 10), "b": ([(2, 0.25)], 10)}


@pytest.mark.parametrize(
    ("end", "unit"), [("100", "turns"), ("50000", "tokens"), ("2.5", "seconds")]
)
def test_the_unit_goes_by_the_amounts_unless_it_is_named(end, unit):
    text = f"{HEADER}a,1,{end},1\n"
    assert read(text).unit == unit
    assert f"taken to be in {unit}" in read(text).notes[0]
    assert (read(text, unit="tokens").unit, read(text, unit="tokens").notes) == ("tokens", ())


def test_having_no_score_never_beats_a_recorded_one_by_default():
    assert read(CLEAN).failure_score == 0
    assert read(CLEAN, minimize=True).failure_score == 0.5
    assert read(CLEAN, minimize=True, failure_score=9).failure_score == 9


def test_two_spellings_of_a_team_are_one_team_with_a_note():
    pilot = read(CLEAN.replace("a,1,4", "A.,1,4"))
    assert shapes(pilot) == shapes(read(CLEAN))
    assert "read as one team: A. and a" in pilot.notes[0]


def test_a_file_may_give_its_direction():
    assert read(f"direction,{HEADER}Min,a,1,1,1\n").direction is Direction.MINIMIZE


def test_a_file_given_twice_counts_once():
    assert len(pilot_of_files([("a.csv", CLEAN), ("copy.csv", CLEAN)]).curves) == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("team,team_size,score\na,1,2\n", "no header row with spent"),
        (f"{HEADER}a,1,-1,2\n", "row 2, column spent"),
        (f"{HEADER}a,1,,2\n", "row 2, column spent"),
        (f"{HEADER},1,1,2\n", "row 2, column team"),
        (f"{HEADER}a,1.5,1,2\n", "row 2, column team_size"),
        (f"{HEADER}a,1,1,nan\n", "row 2, column score"),
        (f"task,{HEADER}x,a,1,1,2\ny,b,1,1,2\n", "the column task has x and y"),
    ],
)
def test_what_cannot_be_read_is_named(text, words):
    with pytest.raises(BadInput, match=words):
        read(text)
