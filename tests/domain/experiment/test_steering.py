from pat_tui.domain.experiment.steering import Command, DesiredState


def test_members_follow_moves_and_keep_the_order_of_their_ids():
    moves = [("a1", "t2"), ("a2", "t2"), ("a3", "t1"), ("a1", "t1")]
    desired = DesiredState(
        {"a1": "t1", "a2": "t1", "a3": "t2", "a4": "t2"},
        (Command(action="move", target=agent, to=team) for agent, team in moves),
    )
    assert {target: desired.members(target) for target in ("t1", "t2", "a2", "t3", None)} == {
        "t1": ["a1", "a3"],
        "t2": ["a2", "a4"],
        "a2": ["a2"],
        "t3": [],
        None: ["a1", "a2", "a3", "a4"],
    }
