from pat_tui.domain.verdict import Verdict
from pat_tui.store.folder import RunFolder
from pat_tui.store.queries.posts import PostRead
from pat_tui.store.reader import Reader
from pat_tui.store.seen import Seen
from tests.support.stored_run import run_spec, stored_run


async def test_a_search_needs_every_word_and_takes_wildcards_as_text(tmp_path):
    async with stored_run(tmp_path) as run:
        await run.post("a1", "Up 50%", "a_b")
        await run.post("a3", "Up 500", "axb")
        with Reader(run.folder) as reader:

            def teams(*words):
                return [post.team for post in reader.search(words, most=10)]

            assert teams("UP") == ["t2", "t1"]
            assert teams("50%") == teams("a_b") == ["t1"]
            assert teams("up", "axb") == ["t2"]
            assert teams("\\") == []


async def test_scores_are_split_at_an_agents_first_reading(tmp_path):
    async with stored_run(tmp_path, run_spec(direction="minimize")) as run:
        await run.post("a1", "Advice")
        await run.score("a2", 9)
        await run.score("a2", 8)
        await run.read("a2", 1)
        await run.submit("a2", Verdict.invalid("No."))
        await run.score("a2", 7)
        await run.read("a2", 1)
        await run.score("a2", 3)
        with Reader(run.folder) as reader:
            assert reader.readings("t1", 1) == [PostRead("a2", 0, before=8, next=7, since=3)]
            assert reader.read_counts("t1") == {1: 2}


def test_two_consoles_marks_add_up(tmp_path):
    run = RunFolder(tmp_path)
    first, second = Seen(run), Seen(run)
    first.mark("t1", [1, 2])
    second.mark("t1", [2, 3])
    assert Seen(run).count("t1") == 3
