from pat_tui.domain.experiment.forum import Heading
from pat_tui.store.queries.posts import Listing
from pat_tui.ui.panes.post import ReaderTable
from pat_tui.ui.panes.threads import PostTable, in_threads
from pat_tui.ui.widgets.page import Document
from tests.ui.watching import watching


def forum(*parents):
    headings = (Heading(n, "a1", "", None, parent) for n, parent in enumerate(parents, start=1))
    return [Listing("t1", 0, heading) for heading in headings]


def test_replies_follow_their_post_and_the_latest_thread_comes_first():
    rows = in_threads(forum(None, None, 1, None, 1, 3))
    places = [(row.post.heading.id, row.depth) for row in rows]
    assert places == [(1, 0), (3, 1), (6, 2), (5, 1), (4, 0), (2, 0)]


def test_a_chain_of_ten_thousand_replies_is_one_thread():
    assert in_threads(forum(None, *range(1, 10_000)))[-1].depth == 9999


async def test_a_new_post_is_marked_unread_and_does_not_take_the_one_being_read(run):
    await run.post("a1", "First", "first body")
    async with watching(run.folder) as console:
        await console.press("2")
        await console.sees("first body", Document)
        for title in ("Second", "Third", "Fourth"):
            await run.post("a2", title, f"{title} body")
        await console.sees("● 4 Fourth", PostTable)
        assert "First" in console.cursor(PostTable)
        await console.press("n")
        await console.sees("Fourth body", Document)
        await console.is_on("2", "#forums")
    async with watching(run.folder) as console:
        await console.press("2")
        await console.sees("● 2 Second", PostTable)
        assert console.text(PostTable).count("●") == 2
        await console.press("c")
        await console.until(lambda: "●" not in console.text(PostTable))


async def test_a_search_spans_teams_and_ends_at_the_post_that_was_found(run):
    await run.post("a1", "Grid", "a hex grid")
    await run.post("a5", "Other idea", "a HEX spiral")
    await run.post("a5", "Nothing", "to see")
    async with watching(run.folder) as console:
        await console.press("2", "slash", *"hex")
        await console.sees("Found in all forums: 2 posts")
        await console.is_on("t3 1 Other idea", PostTable)
        await console.press("enter", "escape")
        await console.sees("Forum of t3")
        await console.is_on("Other idea", PostTable)


async def test_readers_appear_with_their_later_scores_and_lead_to_their_transcripts(run):
    await run.score("a2", 1)
    await run.post("a1", "Advice")
    async with watching(run.folder) as console:
        await console.press("2")
        await console.sees("No agent has read it.", ReaderTable)
        await run.read("a2", 1)
        await run.score("a2", 0.5)
        await run.score("a2", 3)
        await console.sees("a2 0 1 0.5 3 ▲", ReaderTable)
        await console.press("enter", "tab", "enter")
        await console.sees("Transcript of a2")
