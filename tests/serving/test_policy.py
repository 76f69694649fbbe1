"""The policy, through any order of events."""

import math
from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from pat_tui.serving.scheduling.board import LEAD, PATIENCE, STINT, Board
from pat_tui.serving.scheduling.policy import Vacate, decide, next_change

AGENT, REPLICA = st.integers(0, 11), st.integers(0, 2)


class Table:
    """Plays the scheduler's part, and keeps its own record of who holds which slot."""

    def __init__(self, agents, team_size, replicas, slots, capacity=math.inf, stall=0.0):
        self.board, self.now, self.slots = Board(capacity, stall), 0.0, slots
        self.leases, self.saving = {}, []
        self.turns = dict.fromkeys(map(str, range(agents)), 0)
        for replica in range(replicas):
            self.board.add_replica(replica, slots)
        for number in range(agents):
            self.board.join(str(number), f"t{number // team_size}", 0, 0)

    def of(self, phase):
        return [player.id for player in self.board.players.values() if player.phase == phase]

    def settle(self):
        decisions = decide(self.board, self.now)
        assert len({decision.slot for decision in decisions}) == len(decisions)
        for decision in decisions:
            slot = decision.slot
            assert slot in self.board.slots
            assert slot not in [*self.leases.values(), *self.saving]
            if isinstance(decision, Vacate):
                self.saving.append(slot)
                self.board.vacate(slot)
                continue
            player = decision.player
            assert player.phase == "waiting"
            assert slot.resident in (None, player)
            assert player.slot in (None, slot)
            mates = [mate for mate in self.board.teams[player.team] if mate.working(self.now)]
            assert player.position + 1 <= min(mate.position for mate in mates) + LEAD
            self.leases[player.id] = slot
            self.board.grant(player, slot, self.now)
        return decisions

    def answer(self, agent, size=10):
        self.board.release(agent, self.leases.pop(agent), size, self.now)
        self.turns[agent] += size is not None

    def play(self, turns):
        """Lets all that is pending happen, a step at a time, until each agent has had its turns."""
        goal = {agent: done + turns for agent, done in self.turns.items()}
        while self.of("tool") or self.of("waiting") or self.leases:
            for agent in self.of("tool"):
                if self.turns[agent] >= goal[agent]:
                    self.board.leave(agent)
                else:
                    self.board.request(agent, self.now)
            while self.saving:
                self.board.vacated(self.saving.pop())
            self.settle()
            assert self.leases or self.saving or not self.of("waiting"), "deadlock"
            yield
            self.now += 1
            for agent in list(self.leases):
                self.answer(agent)


class Events(RuleBasedStateMachine):
    @initialize(
        team_size=st.sampled_from([1, 2, 4, 12]),
        replicas=st.integers(1, 3),
        slots=st.integers(1, 3),
        capacity=st.sampled_from([0, 25, math.inf]),
        stall=st.sampled_from([0, 2]),
    )
    def begin(self, team_size, replicas, slots, capacity, stall):
        self.table = Table(12, team_size, replicas, slots, capacity, stall)
        self.board = self.table.board

    def pick(self, phase, number):
        agents = self.table.of(phase)
        return agents[number % len(agents) :][:1] if agents else []

    @rule(numbers=st.lists(AGENT, min_size=1))
    def tools_return(self, numbers):
        for number in numbers:
            for agent in self.pick("tool", number):
                self.board.request(agent, self.table.now)

    @rule(number=AGENT, size=st.sampled_from([10, 20, None]))
    def a_reply_ends_or_fails(self, number, size):
        for agent in self.pick("model", number):
            self.table.answer(agent, size)

    @rule()
    def a_save_ends(self):
        if self.table.saving:
            self.board.vacated(self.table.saving.pop(0))

    @rule(number=AGENT)
    def a_wait_is_withdrawn(self, number):
        for agent in self.pick("waiting", number):
            self.board.withdraw(agent, self.table.now)

    @rule(number=AGENT, leaves=st.booleans())
    def an_agent_pauses_or_leaves(self, number, leaves):
        for agent in self.pick("tool", number):
            (self.board.leave if leaves else self.board.pause)(agent)

    @rule(number=AGENT, phase=st.sampled_from(["paused", "tool"]), team=st.sampled_from("01"))
    def an_agent_resumes_or_moves(self, number, phase, team):
        for agent in self.pick(phase, number):
            self.board.join(agent, f"t{team}", self.table.turns[agent], self.table.now)

    @rule(replica=REPLICA)
    def a_replica_fails_or_returns(self, replica):
        if any(slot.replica == replica for slot in self.board.slots):
            self.board.drop_replica(replica)
        else:
            self.board.add_replica(replica, self.table.slots)

    @rule(seconds=st.sampled_from([0.5, 10, PATIENCE + 1]))
    def time_passes(self, seconds):
        self.table.now += seconds

    @invariant()
    def no_slot_is_leased_twice_and_no_wait_is_forgotten(self):
        table = self.table
        table.settle()
        if table.of("waiting") and self.board.slots and not (table.leases or table.saving):
            assert next_change(self.board, table.now) is not None

    def teardown(self):
        with suppress(AttributeError):
            table = self.table
            if not self.board.slots:
                self.board.add_replica(0, 1)
            for step, _ in enumerate(table.play(turns=3)):
                assert step < 500, "starvation"


TestEvents = Events.TestCase
TestEvents.settings = settings(
    max_examples=200, stateful_step_count=60, derandomize=True, database=None, deadline=None
)


def test_teams_take_turns_while_all_can_be_kept_warm():
    table = Table(12, 4, 1, 2)
    for _ in table.play(turns=4 * STINT):
        assert max(table.turns.values()) - min(table.turns.values()) <= STINT + LEAD


def test_a_team_is_admitted_whole_and_the_next_waits_while_there_is_no_room():
    table = Table(8, 4, 1, 2, capacity=25)
    for _ in table.play(turns=2 * STINT):
        first, second = list(table.turns.values())[:4], list(table.turns.values())[4:]
        assert max(first) - min(first) <= LEAD
        assert max(second) == 0 or min(first) >= 2 * STINT - LEAD


def test_a_slot_is_kept_through_a_quick_call_and_lent_during_a_long_one():
    table = Table(2, 2, 1, 1, stall=2)
    for agent in "01":
        table.board.request(agent, 0)
    table.settle()
    table.answer("0")
    assert table.settle() == []
    table.now = next_change(table.board, 0)
    assert table.settle() == [Vacate(table.board.slots[0])]


def test_an_agent_moves_to_a_replica_that_has_run_dry():
    table = Table(2, 2, 1, 2)
    for _ in zip(table.play(turns=9), range(1), strict=False):
        table.board.add_replica(1, 2)
    moved = [d for _ in table.play(turns=2) for d in table.leases.values() if d.replica == 1]
    assert moved
