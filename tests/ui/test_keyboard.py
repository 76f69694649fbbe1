import os
from concurrent.futures import ThreadPoolExecutor
from socket import socketpair

import pytest

from pat_tui.ui.keyboard import forward_input
from tests.support.stored_run import stored_run
from tests.ui.terminal import watching_in_terminal


@pytest.mark.parametrize(
    ("typed", "forwarded"),
    [
        (b"\x1b", "\x1b[27u"),
        (b"j\x1b", "j\x1b[27u"),
        (b"\x1b[A", "\x1b[A"),
        ("大".encode(), "大"),
        (b"\xffj", "\ufffdj"),
    ],
)
def test_a_lone_escape_is_made_unambiguous_and_other_keys_pass(typed, forwarded):
    (keyboard, terminal), (sender, receiver) = socketpair(), socketpair()
    receiver.settimeout(30)
    with keyboard, terminal, sender, ThreadPoolExecutor() as pool, receiver:
        pool.submit(forward_input, terminal.fileno(), sender)
        keyboard.sendall(typed)
        assert receiver.recv(100).decode() == forwarded


async def test_keys_work_in_a_real_terminal(tmp_path):
    async with stored_run(tmp_path / "run") as run:
        await run.finish()
    with watching_in_terminal(run.folder.path, os.environ) as terminal:
        terminal.sees("▌   t1")
        terminal.type(b"\xff\x1b[B")  # a byte that is not UTF-8, then the down arrow
        terminal.sees("▌   t2")
        terminal.type(b"?")
        terminal.sees("Getting around")
        terminal.type(b"\x1b")
        terminal.sees("Leaderboard")
        terminal.type(b"q")
        assert terminal.exit_status() == 0
