from pat_tui.domain.errors import PatError
from pat_tui.sandbox.container import ContainerSpec
from pat_tui.sandbox.environment import Environment
from pat_tui.sandbox.image import Mount
from pat_tui.sandbox.sandbox import Sandbox


class FailingRuntime:
    """Records each container that it is asked for, and starts none."""

    def __init__(self):
        self.specs = []

    async def start(self, spec):
        self.specs.append(spec)
        raise PatError("no room")

    async def remove(self, container):
        pass


async def test_runs_that_share_an_environment_each_hide_their_own_folder(tmp_path):
    for name in ("first", "second", "verifier"):
        (tmp_path / name).mkdir()
    spec = ContainerSpec(None, [Mount(tmp_path, "/data")], {})
    environment = Environment(spec, spec, [tmp_path / "verifier"], None)
    runtime = FailingRuntime()
    for run in ("first", "second"):
        error = await Sandbox(runtime, environment, tmp_path / run).trouble(tmp_path / "empty")
        assert error.cause == "no room"
    hidden = [[mount.target for mount in each.mounts if not mount.source] for each in runtime.specs]
    assert hidden == [["/data/first", "/data/verifier"], ["/data/second", "/data/verifier"]]
