"""Makes Escape respond quickly in terminals that lack the Kitty keyboard protocol.

There, only the silence after it tells Escape from the start of another key's sequence. Textual
checks for that silence after 100 ms at the earliest, however low ESCDELAY is set.
"""

import os
from codecs import getincrementaldecoder
from concurrent.futures import ThreadPoolExecutor
from select import select
from socket import socket, socketpair

from textual.constants import ESCAPE_DELAY
from textual.drivers.linux_driver import LinuxDriver


class QuickEscapeDriver(LinuxDriver):
    """Textual's driver, with `forward_input` between the terminal and its input loop."""

    def run_input_thread(self) -> None:
        terminal, (sender, receiver) = self.fileno, socketpair()
        with sender, ThreadPoolExecutor() as pool, receiver:
            pool.submit(forward_input, terminal, sender)
            self.fileno = receiver.fileno()
            try:
                super().run_input_thread()
            finally:
                self.fileno = terminal


def forward_input(terminal: int, sender: socket) -> None:
    """Copies input until either side closes, and gives a lone Escape its unambiguous Kitty code."""
    decode = getincrementaldecoder("utf-8")("replace").decode  # a bad byte would crash Textual
    both = [terminal, sender.fileno()]  # the sender becomes readable only when its peer closes
    while select(both, [], [])[0] == [terminal] and (data := os.read(terminal, 4096)):
        if data.endswith(b"\x1b") and not select([terminal], [], [], ESCAPE_DELAY)[0]:
            data += b"[27u"
        sender.sendall(decode(data).encode())
