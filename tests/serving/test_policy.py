"""The policy, through any order of events."""

import math
from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from pat_tui.serving.scheduling.policy import PASSES, Evict, Preempt, decide, next_change
from pat_tui.serving.scheduling.state import GRACE, LEAD, PATIENCE, STINT, SchedulerState

AGENT, REPLICA = st.integers(0, 11), st.integers(0, 2)


class Table:
    """Plays the scheduler's part, and keeps its own record of who holds which slot."""

    def __init__(self, agents, team_size, replicas, slots, capacity=math.inf, stall=0.0, **pool):
        self.state, self.now, self.slots = SchedulerState(capacity, stall), 0.0, slots
        self.leases, self.saving, self.pool, self.needs = {}, [], pool, {}
        self.turns = dict.fromkeys(map(str, range(agents)), 0)
        for replica in range(replicas):
            self.state.add_replica(replica, slots, **pool)
        for number in range(agents):
            self.state.join(str(number), f"t{number // team_size}", 0, 0)

    def of(self, phase):
        return [player.id for player in self.state.players.values() if player.phase == phase]

    def settle(self):
        decisions = decide(self.state, self.now)
        assert len({decision.slot for decision in decisions}) == len(decisions)
        for decision in decisions:
            slot = decision.slot
            assert slot in self.state.slots
            if isinstance(decision, Preempt):
                self.answer(slot.resident.id, None)
                continue
            assert slot not in [*self.leases.values(), *self.saving]
            if isinstance(decision, Evict):
                self.saving.append(slot)
                self.state.vacate(slot)
                continue
            player = decision.player
            assert player.phase == "waiting"
            assert slot.resident in (None, player)
            assert player.slot in (None, slot)
            mates = [mate for mate in self.state.teams[player.team] if mate.is_waited_for(self.now)]
            assert player.position + 1 <= min(mate.position for mate in mates) + LEAD
            self.leases[player.id] = slot
            grows = player.need > slot.tokens
            self.state.grant(player, slot, self.now, decision.ahead_of)
            assert not grows or self.state.free_tokens(slot.replica) >= 0
            leased = [each for each in self.leases.values() if each in self.state.slots]
            assert sum(each.replica == slot.replica for each in leased) <= self.slots
        return decisions

    def request(self, agent):
        self.state.request(agent, self.now, self.needs.get(agent, 0))

    def answer(self, agent, size=10):
        self.state.release(agent, self.leases.pop(agent), size, self.now)
        self.turns[agent] += size is not None

    def play(self, turns):
        """Lets all that is pending happen, a step at a time, until each agent has had its turns."""
        goal = {agent: done + turns for agent, done in self.turns.items()}
        while self.of("tool") or self.of("waiting") or self.leases:
            for agent in self.of("tool"):
                if self.turns[agent] >= goal[agent]:
                    self.state.leave(agent)
                else:
                    self.request(agent)
            while self.saving:
                self.state.vacated(self.saving.pop())
            moved = self.settle() or self.leases
            assert moved or not self.of("waiting"), "deadlock"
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
        spare=st.integers(0, 2),
        tokens=st.sampled_from([100, 250, math.inf]),
    )
    def begin(self, team_size, replicas, slots, capacity, stall, **pool):
        self.table = Table(12, team_size, replicas, slots, capacity, stall, **pool)
        self.state = self.table.state

    def pick(self, phase, number):
        agents = self.table.of(phase)
        return agents[number % len(agents) :][:1] if agents else []

    @rule(number=AGENT, tokens=st.sampled_from([60, 100]))
    def a_reply_outgrows_its_room(self, number, tokens):
        for agent in self.pick("model", number):
            self.table.leases[agent].tokens = tokens

    @rule(numbers=st.lists(AGENT, min_size=1), need=st.sampled_from([10, 40, 100]))
    def tools_return(self, numbers, need):
        for number in numbers:
            for agent in self.pick("tool", number):
                self.table.needs[agent] = need
                self.table.request(agent)

    @rule(number=AGENT, size=st.sampled_from([10, 20, None]))
    def a_reply_ends_or_fails(self, number, size):
        for agent in self.pick("model", number):
            self.table.answer(agent, size)

    @rule()
    def a_save_ends(self):
        if self.table.saving:
            self.state.vacated(self.table.saving.pop(0))

    @rule(number=AGENT)
    def a_wait_is_withdrawn(self, number):
        for agent in self.pick("waiting", number):
            self.state.withdraw(agent, self.table.now)

    @rule(number=AGENT, leaves=st.booleans())
    def an_agent_pauses_or_leaves(self, number, leaves):
        for agent in self.pick("tool", number):
            (self.state.leave if leaves else self.state.pause)(agent)

    @rule(number=AGENT, phase=st.sampled_from(["paused", "tool"]), team=st.sampled_from("01"))
    def an_agent_resumes_or_moves(self, number, phase, team):
        for agent in self.pick(phase, number):
            self.state.join(agent, f"t{team}", self.table.turns[agent], self.table.now)

    @rule(replica=REPLICA)
    def a_replica_fails_or_returns(self, replica):
        if any(slot.replica == replica for slot in self.state.slots):
            self.state.drop_replica(replica)
        else:
            self.state.add_replica(replica, self.table.slots, **self.table.pool)

    @rule(seconds=st.sampled_from([0.5, 10, PATIENCE + 1]))
    def time_passes(self, seconds):
        self.table.now += seconds

    @invariant()
    def no_slot_is_leased_twice_and_no_wait_is_forgotten(self):
        table = self.table
        while table.settle():
            pass
        for replica in self.state.replicas:
            going = sum(slot.tokens for slot in table.saving if slot.replica == replica)
            assert self.state.free_tokens(replica) + going >= 0
        if table.of("waiting") and self.state.slots and not (table.leases or table.saving):
            assert next_change(self.state, table.now) is not None

    def teardown(self):
        with suppress(AttributeError):
            table = self.table
            if not self.state.slots:
                self.state.add_replica(0, 1)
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
        table.state.request(agent, 0)
    table.settle()
    table.answer("0")
    assert table.settle() == []
    table.now = next_change(table.state, 0)
    assert table.settle() == [Evict(table.state.slots[0])]


def test_an_agent_moves_to_a_replica_that_has_run_dry():
    table = Table(2, 2, 1, 2)
    for _ in zip(table.play(turns=9), range(1), strict=False):
        table.state.add_replica(1, 2)
    moved = [d for _ in table.play(turns=2) for d in table.leases.values() if d.replica == 1]
    assert moved


def test_a_teammate_in_a_long_command_holds_nobody_back_and_catches_up_nothing():
    table = Table(3, 3, 1, 2)
    table.now = GRACE
    for _ in range(10):
        for agent in "12":
            table.request(agent)
        assert len(table.settle()) == 2
        for agent in "12":
            table.answer(agent)
    for _ in table.play(turns=4):
        assert table.turns["1"] - table.turns["0"] >= 10 - 2 * LEAD


def test_a_teammate_whose_commands_are_quick_is_waited_for():
    table = Table(2, 2, 1, 2)
    for _ in range(LEAD):
        table.request("1")
        table.settle()
        table.answer("1")
    table.request("1")
    assert table.settle() == []
    assert next_change(table.state, 0) == GRACE


def test_short_contexts_pass_a_long_one_only_a_few_times():
    table = Table(40, 1, 1, 4, tokens=100)
    table.needs = dict.fromkeys(table.turns, 30) | {"1": 100}
    for agent in table.turns:
        table.request(agent)
    while "1" not in table.leases:
        while table.saving:
            table.state.vacated(table.saving.pop())
        if not table.settle():  # one at a time, so the pool is never empty by chance
            table.answer(agent := next(iter(table.leases)))
            table.state.leave(agent)
    assert 2 < sum(table.turns.values()) <= 1 + PASSES + 1


def test_the_newest_reply_gives_way_when_an_older_one_outgrows_the_pool():
    table = Table(3, 3, 1, 3, tokens=100)
    table.needs = dict.fromkeys(table.turns, 30)
    for agent in table.turns:
        table.now += 0.1
        table.request(agent)
        table.settle()
    table.leases["0"].tokens, newest = 50, table.leases["2"]
    assert table.settle() == [Preempt(newest)]
