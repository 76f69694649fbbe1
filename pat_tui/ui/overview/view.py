"""Where the overview's panes lie. A small terminal gets the three that matter most."""

from collections.abc import Collection

from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.widgets import Sparkline

from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.steering import Action
from pat_tui.domain.inference.serving import RemoteServing
from pat_tui.ui.agents.table import Roll, roll_call
from pat_tui.ui.overview.chart import Chart
from pat_tui.ui.overview.leaderboard import Leaderboard, standings
from pat_tui.ui.overview.machine import Machine
from pat_tui.ui.run.events import Events
from pat_tui.ui.run.pace import token_rates
from pat_tui.ui.run.poller import KEPT_SAMPLES, Snapshot
from pat_tui.ui.run.view import AGENT_ACTIONS, TEAM_ACTIONS, View
from pat_tui.ui.widgets import cells
from pat_tui.ui.widgets.table import Table


class Overview(View):
    SCOPED_CSS = False

    DEFAULT_CSS = """
    Overview {
        #teams { height: auto; }
        Leaderboard { height: auto; max-height: 42vh; }
        Machine { height: auto; min-height: 3; max-height: 28vh; }
        Roll, Events, #throughput { display: none; }
        Roll { height: auto; max-height: 24vh; }
        #throughput {
            height: 9;
            padding: 0 1;
            border: round $faint;
            border-title-color: $foreground;
            border-title-style: bold;
            border-subtitle-color: $quiet;
        }
        Sparkline { height: 1fr; }
        Sparkline > .sparkline--max-color { color: $primary 80%; }
        Sparkline > .sparkline--min-color { color: $primary 30%; }
    }
    .-wide Overview {
        layout: horizontal;
        #teams { height: 1fr; }
        Leaderboard { max-height: 50vh; }
        Events { display: block; }
    }
    .-wide.-tall Overview {
        Roll, #throughput { display: block; }
    }
    """

    def __init__(self, spec: RunSpec) -> None:
        super().__init__(id="overview")
        self._solo = not spec.has_forum
        self._leaderboard = Leaderboard(spec)
        self._members = Roll()
        self._activity = Events("Activity", "Nothing has happened yet.")
        self._chart = Chart()
        self._rates = Sparkline()
        self._throughput = Container(self._rates, id="throughput")
        self._throughput.border_title = "Generated tokens per second"
        self._machine = Machine(remote=isinstance(spec.serving, RemoteServing))

    def compose(self) -> ComposeResult:
        yield Vertical(self._leaderboard, self._members, self._activity, id="teams")
        yield Vertical(self._chart, self._throughput, self._machine)

    @property
    def subject(self) -> str | None:
        table = self._members if self._on_agent else self._leaderboard
        return str(table.held) if table.held else None

    @property
    def offers(self) -> Collection[Action]:
        return AGENT_ACTIONS if self._on_agent else TEAM_ACTIONS

    @property
    def _on_agent(self) -> bool:
        return self.screen.focused is self._members and bool(self._members.rows)

    def enter(self, team: str, agent: str | None) -> None:
        self._leaderboard.select(team)
        self.screen.set_focus(self._leaderboard)

    async def show(self, snapshot: Snapshot) -> None:
        self._leaderboard.set_rows(standings(snapshot))
        team = snapshot.teams[str(self._leaderboard.held)]
        self._members.label(f"Agents of {team.id}")
        self._members.set_rows(roll_call(snapshot, [team]))
        self._activity.set_newest_first(snapshot.events)
        self._chart.show(snapshot, team.id)
        self._machine.show(snapshot.machine, live=snapshot.status.live)
        if self._throughput.display and (rates := token_rates(snapshot.machine)):
            # A Sparkline stretches its data and starts from their least. Zeros stop both.
            self._rates.data = [0.0] * (KEPT_SAMPLES + 1 - len(snapshot.machine)) + rates
            peak = f"peak {cells.count(round(max(rates)))}"
            if self._throughput.border_subtitle != peak:
                self._throughput.border_subtitle = peak

    def on_table_chosen(self, event: Table.Chosen) -> None:
        if event.table in (self._leaderboard, self._members) and self.subject:
            view = "agents" if self._solo or self._on_agent else "forums"
            self.post_message(self.Open(view, self.subject))
