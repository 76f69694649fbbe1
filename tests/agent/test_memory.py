"""What an agent keeps through compactions."""

import asyncio
from itertools import pairwise

from tests.support.lab import wait_until
from tests.support.scripted import call, shell

NOTES = "Ideas:\n  1. Try {{ rings }} — “first”.\n" + "Not the grid. " * 60 + "End."
WARNING = "Put what you need to remember in `notes` now."


def compactions(lab):
    return [turn for (turn,) in lab.rows("SELECT after_turn FROM compactions")]


def test_notes_survive_compactions_and_a_kill_and_each_compaction_follows_a_warning(lab, serve):
    async def script(asked):
        if asked.last.endswith(WARNING) and len(compactions(lab)) == 5 and not killed:
            killed.append(asked)
            await asyncio.Event().wait()
        return shell(f"seq 200; echo {asked.turn}") if asked.turn else call("notes", text=NOTES)

    killed = []
    server = serve(script)
    lab.run(server, agents=1, turns=70, context=4096, detach=True)
    wait_until(lambda: killed)
    lab.kill()
    lab.pat("resume", lab.run_folder)

    assert server.requests.pop(killed[0].turn + 1).messages == killed[0].messages
    after = compactions(lab)
    assert len(after) > 7
    assert all(NOTES in asked.messages[1]["content"] for asked in server.requests[after[0] :])
    warned = [n for n, asked in enumerate(server.requests[:-1], 1) if asked.last.endswith(WARNING)]
    assert warned == after
    rewritten = [
        turn
        for turn, (old, new) in enumerate(pairwise(server.requests), 1)
        if new.messages[: len(old.messages)] != old.messages
    ]
    assert rewritten == after


def test_notes_that_could_not_be_kept_whole_are_refused(lab, serve):
    replies = [call("notes", text="Kept."), call("notes", text="x" * 2049)]
    server = serve(lambda asked: [*replies, shell("seq 900")][min(asked.turn, 2)])
    lab.run(server, agents=1, turns=12, context=4096)
    assert "at most 2,048 characters, and these have 2,049" in lab.results()[1]
    assert server.requests[-1].messages[1]["content"].endswith("Your notes:\nKept.")
