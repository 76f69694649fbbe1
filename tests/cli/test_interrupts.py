"""Ctrl-C while a run is being planned."""

import signal
import socket

import pytest


@pytest.mark.parametrize("slow", ["download", "server"])
def test_ctrl_c_ends_a_wait_at_once_and_leaves_nothing(lab, slow):
    """A download blocks the event loop, and a request to a server does not."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        lab.environment |= {"PAT_CACHE": str(lab.folder / "cache"), "HF_ENDPOINT": url}
        lab.environment |= {"HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}
        options = {"model": "lab/model:file.gguf"} if slow == "download" else {"server_timeout": 60}
        server = [] if slow == "download" else ["--server", url]
        process = lab.spawn(*lab.arguments(**options), *server)
        with silent.accept()[0]:
            process.send_signal(signal.SIGINT)
            assert process.wait(8) == 130
    output = (lab.folder / "output").read_text()
    assert output.endswith("\nInterrupted.\n")
    assert "Traceback" not in output
    assert not lab.run_folder.exists()
