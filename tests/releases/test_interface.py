"""A program that was written against a release keeps working. Each COMMIT.txt records one."""

from pathlib import Path

import pytest

from tests.releases.interface import PARTS
from tests.support.scripted import Say

RELEASES = sorted(Path(__file__).parent.glob("*.txt"))
SEEN_BY_ALL = "instruction peers forum budget paths higher deadline data native"
ALSO_SEEN = {
    **dict.fromkeys(("system", "system-actions", "task", "continue", "cut-off", "many-calls"), ""),
    "tools": "tool",
    "summary": "best score recalled",
    "interrupted": "begun",
    "moved": "team others",
}


def released(part):
    lines = {line for release in RELEASES for line in release.read_text().splitlines()}
    facts = {line for line in lines if line.startswith(f"{part} ")}
    assert facts
    return facts


@pytest.mark.parametrize("part", PARTS)
def test_nothing_that_was_released_is_gone(part):
    assert sorted(released(part) - set(PARTS[part]())) == []


def test_own_prompts_see_every_released_variable(lab, serve):
    """Every template is rendered before a run begins, and an unknown variable is an error."""
    limits = [fact.removeprefix("prompts ") for fact in released("prompts")]
    (folder := lab.folder / "prompts").mkdir()
    for template, more in ALSO_SEEN.items():
        names = [*SEEN_BY_ALL.split(), *more.split(), *limits]
        text = "\n".join(f"{name}={{{{ {name} }}}};" for name in names)
        if template == "summary":
            text += "{% if best %}{{ best.number }} {{ best.score }} {{ best.verdict }}{% endif %}"
        (folder / f"{template}.jinja").write_text(text)

    server = serve(lambda _: Say(text="Hm."))
    lab.run(server, agents=2, team_size=2, turns=1, prompts=folder)
    asked = server.requests[0]
    assert {
        *("instruction=Write a number to the file answer.;", "peers=1;", "forum=True;"),
        *("budget=1 turn;", "paths=('answer',);", "higher=True;", "deadline=False;"),
        *("data=False;", "native=True;", "limits.POST_TITLE=120;"),
    } <= set(asked.messages[0]["content"].splitlines())
    assert "tool=shell;" in asked.body["tools"][0]["function"]["description"]
