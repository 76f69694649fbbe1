"""What the screen asks of each of its views."""

from collections.abc import Collection
from dataclasses import dataclass

from textual.containers import Container
from textual.message import Message

from pat_tui.domain.experiment.steering import Action
from pat_tui.ui.run.poller import Snapshot

TEAM_ACTIONS: tuple[Action, ...] = ("pause", "resume", "stop", "reallocate", "post", "exclude")
AGENT_ACTIONS: tuple[Action, ...] = ("pause", "resume", "stop", "move")


class View(Container):
    """One tab. Only the view on show is read for and drawn."""

    class Changed(Message):
        """The user wants something that the view has yet to read."""

    @dataclass
    class Open(Message):
        """A request for the view with the id `view`, turned to a team or an agent."""

        view: str
        subject: str

    @property
    def subject(self) -> str | None:
        """The team or agent that the user is looking at, and that commands apply to."""
        return None

    @property
    def offers(self) -> Collection[Action]:
        """The commands that have a key here."""
        return ()

    def enter(self, team: str, agent: str | None) -> None:
        """Takes the focus, and turns to the team or its agent. A team can have none left."""
        raise NotImplementedError

    async def show(self, snapshot: Snapshot) -> None:
        """Draws the snapshot, and reads in a thread whatever else the cursors call for."""
        raise NotImplementedError
