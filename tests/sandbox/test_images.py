import subprocess
from uuid import uuid4

import pytest

from pat_tui.catalog.tasks import load_task
from pat_tui.domain.errors import PatError
from pat_tui.domain.task import ImageRecipe
from pat_tui.judge.standalone import verify
from pat_tui.sandbox import task_image
from pat_tui.sandbox.environment import prepare
from pat_tui.sandbox.image import Mount, hide_secrets
from pat_tui.sandbox.task_image import UnpackedImage, ensure_image
from tests.support.images import base_image
from tests.support.lab import write_task

pytestmark = pytest.mark.slow

VERIFIER = """
import json, pat_runner
print(json.dumps({"score": 1, "feedback": pat_runner.run("cat made").stdout.decode()}))
"""


def task_with(folder, containerfile):
    more = '[environment]\ncontainerfile = "Containerfile"'
    run = 'run = "ls /copied > made; echo $FROM_IMAGE >> made; ! touch /a"'
    write_task(folder, verifier=VERIFIER, submission=run, verifier_keys="runner = true", more=more)
    (folder / "Containerfile").write_text(f"FROM {base_image()}\n{containerfile}\n")
    toml = (folder / "task.toml").read_text()
    python = '/opt/pat/own-python -c \'import sys; sys.path += [\\"/opt/pat/lib\\"]; import runpy; runpy.run_path(\\"verify.py\\")\''  # noqa: E501
    (folder / "task.toml").write_text(toml.replace("python3 -S verify.py", python))
    return load_task(str(folder))


async def test_a_containerfile_is_built_without_the_verifier_or_the_hosts_proxy(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("ftp_proxy", "ftp://user:password@localhost")
    steps = "COPY . /copied\nENV FROM_IMAGE=yes\nRUN touch /copied/x${ftp_proxy:+-leaked}"
    task = task_with(tmp_path / "task", steps)
    verdict = await verify(task, task.workspace)
    assert verdict.feedback.split() == ["Containerfile", "workspace", "x", "yes"]


@pytest.mark.parametrize(
    ("steps", "cause"), [("RUN echo oops; exit 3", "oops"), ("RUN rm /bin/bash", "no /bin/bash")]
)
def test_an_image_that_cannot_serve_is_refused_with_the_cause(tmp_path, steps, cause):
    with pytest.raises(PatError, match=cause):
        prepare(task_with(tmp_path / "task", steps))


async def test_a_named_image_is_used_as_podman_has_it(tmp_path):
    folder = write_task(tmp_path / "task", more=f'[environment]\nimage = "{base_image()}"')
    toml = (folder / "task.toml").read_text()
    (folder / "task.toml").write_text(toml.replace("python3 -S verify.py", "bash verify.py"))
    (folder / "verifier" / "verify.py").write_text("[ -e /usr/bin ] || echo '{\"score\": 2}'")
    assert (await verify(task := load_task(str(folder)), task.workspace)).score == 2


def test_a_build_finds_a_short_name_in_dockers_registry(tmp_path, monkeypatch):
    run_step, pulled, name = task_image._run_step, [], f"pat-test/{uuid4().hex}:1"

    def with_no_registry(title, command, *rest):
        if command[1] == "pull":
            pulled.append(command[2])
            command = ["podman", "tag", base_image(), command[2]]
        run_step(title, command, *rest)

    monkeypatch.setattr(task_image, "_run_step", with_no_registry)
    (context := tmp_path / uuid4().hex).mkdir()
    (context / "Dockerfile").write_text(f"FROM {name} AS first\nFROM first\nENV A=b\n")
    assert ensure_image(ImageRecipe("Dockerfile", context)).variables["A"] == "b"
    assert pulled == [f"docker.io/{name}"]
    subprocess.run(["podman", "untag", *pulled * 2], check=True)


def test_the_cache_with_its_copies_of_verifiers_is_hidden_within_data(tmp_path, monkeypatch):
    monkeypatch.setenv("PAT_CACHE", str(tmp_path / "cache"))
    assert Mount(None, "/data/cache") in hide_secrets([Mount(tmp_path, "/data")], [])


def test_a_link_in_an_image_leads_nowhere_on_the_host(tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "etc").mkdir()
    links = {"absolute": "/etc", "climbing": "../../../../etc", "loop": "loop", "out": "/usr"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    found = [UnpackedImage(root, {}, "", "").find(f"/{name}") for name in links]
    assert found == [root / "etc", root / "etc", None, None]
