"""However a run ends, nothing that it started is left."""

import os
import signal
from pathlib import Path

import pytest

from tests.support.lab import wait_until
from tests.support.scripted import shell


def parking_folders(server):
    links = Path(server.cmdline()[server.cmdline().index("--slot-save-path") + 1])
    return [links, *{file.resolve().parent for file in links.glob("*.slot")}]


@pytest.mark.parametrize(
    ("sign", "state"), [(signal.SIGINT, "stopped"), (signal.SIGKILL, "interrupted")]
)
def test_no_server_container_or_parked_file_outlives_the_engine(lab, hybrid_model, sign, state):
    engine = lab.spawn(*lab.arguments(model=hybrid_model.path, agents=3, slots=1))
    wait_until(lambda: (lab.value("SELECT count(*) FROM turns") or 0) > 3)
    (server,) = [process for process in lab.processes() if process.name() == "llama-server"]
    folders = parking_folders(server)
    assert (len(lab.containers()), len(folders)) == (3, 2)

    os.killpg(engine.pid, sign)
    engine.wait()
    wait_until(lambda: not lab.processes(), 30)
    assert lab.containers() == []
    assert not any(folder.exists() for folder in folders)
    assert lab.status()["state"] == state


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_of_an_engine_that_ends_while_its_containers_start(lab, serve, sign):
    engine = lab.spawn(*lab.arguments(serve(lambda _: shell("true")), agents=40))
    wait_until(lab.containers)
    os.killpg(engine.pid, sign)
    engine.wait()
    wait_until(lambda: not lab.processes(), 30)
    assert lab.containers() == []


def test_ctl_stop_ends_a_detached_run_in_the_middle_of_a_command(lab, serve):
    lab.run(serve(lambda _: shell("sleep 1000 & sleep 1000")), agents=2, detach=True)
    wait_until(lambda: lab.value("SELECT count(*) FROM calls") == 2)
    assert lab.status()["state"] == "running"
    lab.ctl("stop")
    assert (lab.status()["state"], lab.status()["pid"]) == ("stopped", None)
    assert lab.containers() == []
    wait_until(lambda: not lab.processes(), 30)
    assert "Nothing to do" in lab.ctl("stop").stdout
