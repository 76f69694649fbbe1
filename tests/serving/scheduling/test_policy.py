"""The policy, through any order of events."""

import math
from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from pat_tui.serving.scheduling.policy import MAX_OVERTAKES, Evict, Preempt, decide, next_change
from pat_tui.serving.scheduling.state import (
    GRACE,
    LEAD,
    LONG_COMMAND,
    ROTATION_TURNS,
    SchedulerState,
)

AGENT, REPLICA = st.integers(0, 11), st.integers(0, 2)


class FakeScheduler:
    """Carries out the policy's decisions, and keeps its own record of who holds which slot."""

    def __init__(
        self, agents, team_size, replicas, slots, store_bytes=math.inf, swap_seconds=0.0, **pool
    ):
        self.state, self.now, self.slots = SchedulerState(store_bytes, swap_seconds), 0.0, slots
        self.leases, self.saving, self.pool, self.needs = {}, [], pool, {}
        self.turns = dict.fromkeys(map(str, range(agents)), 0)
        for replica in range(replicas):
            self.state.add_replica(replica, slots, **pool)
        for number in range(agents):
            self.state.join(str(number), f"t{number // team_size}", 0, 0)

    def of(self, phase):
        return [agent.id for agent in self.state.agents.values() if agent.phase == phase]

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
                slot.state = "saving"
                continue
            agent = decision.agent
            assert agent.phase == "waiting"
            assert slot.resident in (None, agent)
            assert agent.slot in (None, slot)
            teammates = [a for a in self.state.teams[agent.team] if a.is_waited_for(self.now)]
            assert agent.position + 1 <= min(each.position for each in teammates) + LEAD
            self.leases[agent.id] = slot
            grows = agent.need > slot.tokens
            self.state.grant(agent, slot, self.now, decision.ahead_of)
            assert not grows or self.state.free_tokens(slot.replica) >= 0
            leased = [each for each in self.leases.values() if each in self.state.slots]
            assert sum(each.replica == slot.replica for each in leased) <= self.slots
        return decisions

    def request(self, agent):
        self.state.request(agent, self.now, self.needs.get(agent, 0))

    def answer(self, agent, size=10):
        self.state.release(agent, self.leases.pop(agent), size, self.now)
        self.turns[agent] += size is not None

    def run_turns(self, turns):
        """Lets all that is pending happen, a step at a time, until each agent has had its turns."""
        goal = {agent: done + turns for agent, done in self.turns.items()}
        while self.of("tool") or self.of("waiting") or self.leases:
            for agent in self.of("tool"):
                if self.turns[agent] >= goal[agent]:
                    self.state.leave(agent)
                else:
                    self.request(agent)
            while self.saving:
                self.state.end_eviction(self.saving.pop())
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
        store_bytes=st.sampled_from([0, 25, math.inf]),
        swap_seconds=st.sampled_from([0, 2]),
        spare=st.integers(0, 2),
        tokens=st.sampled_from([100, 250, math.inf]),
    )
    def begin(self, team_size, replicas, slots, store_bytes, swap_seconds, **pool):
        self.scheduler = FakeScheduler(
            12, team_size, replicas, slots, store_bytes, swap_seconds, **pool
        )
        self.state = self.scheduler.state

    def pick(self, phase, number):
        agents = self.scheduler.of(phase)
        return agents[number % len(agents) :][:1] if agents else []

    @rule(number=AGENT, tokens=st.sampled_from([60, 100]))
    def a_reply_outgrows_its_room(self, number, tokens):
        for agent in self.pick("model", number):
            self.scheduler.leases[agent].tokens = tokens

    @rule(numbers=st.lists(AGENT, min_size=1), need=st.sampled_from([10, 40, 100]))
    def tools_return(self, numbers, need):
        for number in numbers:
            for agent in self.pick("tool", number):
                self.scheduler.needs[agent] = need
                self.scheduler.request(agent)

    @rule(number=AGENT, size=st.sampled_from([10, 20, None]))
    def a_reply_ends_or_fails(self, number, size):
        for agent in self.pick("model", number):
            self.scheduler.answer(agent, size)

    @rule()
    def a_save_ends(self):
        if self.scheduler.saving:
            self.state.end_eviction(self.scheduler.saving.pop(0))

    @rule(number=AGENT)
    def a_wait_is_withdrawn(self, number):
        for agent in self.pick("waiting", number):
            self.state.withdraw(agent, self.scheduler.now)

    @rule(number=AGENT, leaves=st.booleans())
    def an_agent_pauses_or_leaves(self, number, leaves):
        for agent in self.pick("tool", number):
            (self.state.leave if leaves else self.state.pause)(agent)

    @rule(number=AGENT, phase=st.sampled_from(["paused", "tool"]), team=st.sampled_from("01"))
    def an_agent_resumes_or_moves(self, number, phase, team):
        for agent in self.pick(phase, number):
            self.state.join(agent, f"t{team}", self.scheduler.turns[agent], self.scheduler.now)

    @rule(replica=REPLICA)
    def a_replica_fails_or_returns(self, replica):
        if any(slot.replica == replica for slot in self.state.slots):
            self.state.drop_replica(replica)
        else:
            self.state.add_replica(replica, self.scheduler.slots, **self.scheduler.pool)

    @rule(seconds=st.sampled_from([0.5, 10, LONG_COMMAND + 1]))
    def time_passes(self, seconds):
        self.scheduler.now += seconds

    @invariant()
    def no_slot_is_leased_twice_and_no_wait_is_forgotten(self):
        scheduler = self.scheduler
        while scheduler.settle():
            pass
        for replica in self.state.replicas:
            going = sum(slot.tokens for slot in scheduler.saving if slot.replica == replica)
            assert self.state.free_tokens(replica) + going >= 0
        if (
            scheduler.of("waiting")
            and self.state.slots
            and not (scheduler.leases or scheduler.saving)
        ):
            assert next_change(self.state, scheduler.now) is not None

    def teardown(self):
        with suppress(AttributeError):
            scheduler = self.scheduler
            if not self.state.slots:
                self.state.add_replica(0, 1)
            for step, _ in enumerate(scheduler.run_turns(turns=3)):
                assert step < 500, "starvation"


TestEvents = Events.TestCase
TestEvents.settings = settings(
    max_examples=200, stateful_step_count=60, derandomize=True, database=None, deadline=None
)


def test_teams_take_turns_while_all_can_be_kept_warm():
    scheduler = FakeScheduler(12, 4, 1, 2)
    for _ in scheduler.run_turns(turns=4 * ROTATION_TURNS):
        assert (
            max(scheduler.turns.values()) - min(scheduler.turns.values()) <= ROTATION_TURNS + LEAD
        )


def test_a_team_is_admitted_whole_and_the_next_waits_while_there_is_no_room():
    scheduler = FakeScheduler(8, 4, 1, 2, store_bytes=25)
    for _ in scheduler.run_turns(turns=2 * ROTATION_TURNS):
        first, second = list(scheduler.turns.values())[:4], list(scheduler.turns.values())[4:]
        assert max(first) - min(first) <= LEAD
        assert max(second) == 0 or min(first) >= 2 * ROTATION_TURNS - LEAD


def test_a_slot_is_kept_through_a_quick_call_and_lent_during_a_long_one():
    scheduler = FakeScheduler(2, 2, 1, 1, swap_seconds=2)
    for agent in "01":
        scheduler.state.request(agent, 0)
    scheduler.settle()
    scheduler.answer("0")
    assert scheduler.settle() == []
    scheduler.now = next_change(scheduler.state, 0)
    assert scheduler.settle() == [Evict(scheduler.state.slots[0])]


def test_an_agent_moves_to_a_replica_that_has_run_dry():
    scheduler = FakeScheduler(2, 2, 1, 2)
    for _ in zip(scheduler.run_turns(turns=9), range(1), strict=False):
        scheduler.state.add_replica(1, 2)
    moved = [
        d for _ in scheduler.run_turns(turns=2) for d in scheduler.leases.values() if d.replica == 1
    ]
    assert moved


def test_a_teammate_in_a_long_command_holds_nobody_back_and_catches_up_nothing():
    scheduler = FakeScheduler(3, 3, 1, 2)
    scheduler.now = GRACE
    for _ in range(10):
        for agent in "12":
            scheduler.request(agent)
        assert len(scheduler.settle()) == 2
        for agent in "12":
            scheduler.answer(agent)
    for _ in scheduler.run_turns(turns=4):
        assert scheduler.turns["1"] - scheduler.turns["0"] >= 10 - 2 * LEAD


def test_a_teammate_whose_commands_are_quick_is_waited_for():
    scheduler = FakeScheduler(2, 2, 1, 2)
    for _ in range(LEAD):
        scheduler.request("1")
        scheduler.settle()
        scheduler.answer("1")
    scheduler.request("1")
    assert scheduler.settle() == []
    assert next_change(scheduler.state, 0) == GRACE


def test_short_contexts_pass_a_long_one_only_a_few_times():
    scheduler = FakeScheduler(40, 1, 1, 4, tokens=100)
    scheduler.needs = dict.fromkeys(scheduler.turns, 30) | {"1": 100}
    for agent in scheduler.turns:
        scheduler.request(agent)
    while "1" not in scheduler.leases:
        while scheduler.saving:
            scheduler.state.end_eviction(scheduler.saving.pop())
        if not scheduler.settle():  # one at a time, so the pool is never empty by chance
            scheduler.answer(agent := next(iter(scheduler.leases)))
            scheduler.state.leave(agent)
    assert 2 < sum(scheduler.turns.values()) <= 1 + MAX_OVERTAKES + 1


def test_the_newest_reply_gives_way_when_an_older_one_outgrows_the_pool():
    scheduler = FakeScheduler(3, 3, 1, 3, tokens=100)
    scheduler.needs = dict.fromkeys(scheduler.turns, 30)
    for agent in scheduler.turns:
        scheduler.now += 0.1
        scheduler.request(agent)
        scheduler.settle()
    scheduler.leases["0"].tokens, newest = 50, scheduler.leases["2"]
    assert scheduler.settle() == [Preempt(newest)]
