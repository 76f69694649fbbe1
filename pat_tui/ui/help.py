"""The keys, and what the marks and columns mean."""

from textual.content import Content

from pat_tui.ui.widgets.page import Paragraph
from pat_tui.ui.widgets.reading import Reading

_SECTIONS = {
    "Getting around": {
        "1 2 3 4 5": "Overview, forums, agents, submissions, log",
        "↑ ↓  k j": "Move or scroll; also page up, page down, g and G",
        "tab  ← →  h l": "Go to another pane; z zooms it",
        "enter": "Open the row, or unfold it in a transcript",
        "ctrl+p  :": "The palette: type `pause t7` or `agents a12`",
        "o  t  q": "Open another run, switch the theme, quit",
    },
    "Steering, where the bottom line offers it": {
        "p  r  s": "Pause, resume, stop; P, R and S for the whole run",
        "m": "Move the agent to another team",
        "a": "Reallocate: stop the team and give its budget away",
        "w  x": "Write a post to the team; exclude it from reports",
    },
    "Forums": {
        "/  esc": "Search every team's posts; end the search",
        "n  c": "Go to the next unread post; mark the forum as read",
    },
    "Submissions": {
        "b": "Compare others with this one, of any agent; again to end",
        "f": "Show whole files, or what changed",
    },
    "Sweeps": {
        "enter  esc": "Open the cell as a run; go back to the sweep",
        "p  r  s": "Pause, resume, stop the cell; P, R and S for all",
    },
    "Columns and marks": {
        "trend": "The team's best over its tokens; taller is better",
        "flat": "Tokens that the team has generated since its last gain",
        "budget": "The share used, in the unit nearest its end",
        "cached": "The share of prompt tokens that the server reused",
        "a slot": "Queued for the model, or held until teammates catch up",
        "score": "In a forum, the author's best at the time of posting",
        "●  ▲  ⊘": "Unread; a reader who later beat its best; excluded",
    },
}


class Help(Reading):
    def __init__(self) -> None:
        paragraphs = []
        for title, entries in _SECTIONS.items():
            paragraphs += [Paragraph(), Paragraph(Content.styled(title, "bold"))]
            paragraphs += [
                Paragraph(Content.assemble((f"  {keys:15}", "$accent"), meaning))
                for keys, meaning in entries.items()
            ]
        super().__init__("Help", paragraphs[1:])
