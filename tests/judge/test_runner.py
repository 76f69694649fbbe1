import json

import pytest

from pat_tui.catalog.tasks import load_task
from pat_tui.judge.standalone import open_judge
from tests.support.lab import write_task

pytestmark = pytest.mark.slow

# The answer is a JSON list of commands, and the feedback what became of each.
TRYING = """
import json, pathlib, sys, pat_runner
outcomes = []
for command in json.loads(pathlib.Path(sys.argv[-1], "answer").read_text()):
    try:
        outcomes.append(pat_runner.run(command, b"x" * 200_000, timeout=2).stdout.decode()[:300])
    except pat_runner.SubmissionFault as fault:
        outcomes.append(f"{fault} {fault.stderr}")
print(json.dumps({"score": 1, "feedback": json.dumps(outcomes)}))
"""


async def judged(folder, verifier, answer, keys="runner = true"):
    task = load_task(str(write_task(folder / "task", verifier=verifier, verifier_keys=keys)))
    (task.workspace / "answer").write_text(answer)
    async with open_judge(task) as judge:
        return await judge(task.workspace)


async def test_whatever_a_program_does_the_verifier_gets_an_answer_and_goes_on(tmp_path):
    expected = {
        "cat": "x" * 300,
        "wc -c": "200000\n",
        "echo unread; sleep 9 &": "unread\n",
        "ls answer /verifier /submission 2>&1 | grep -c 'No such'": "2\n",
        "rm /runner/socket 2>&1; true": "Read-only",
        "truncate -s 0 /proc/self/fd/$PAT_MEMORY 2>&1; true": "not permitted",
        "cat /proc/$PPID/mem 2>&1; true": "Permission denied",
        "echo why >&2; exit 3": "program failed. why",
        "sleep 9": "took over 2 seconds",
        "cat /dev/zero": "printed over 256 MiB",
        "pgrep -c 'sleep|cat'; true": "0\n",
        "kill -9 $PPID": "program failed",
        "echo after": "program failed",
    }
    verdict = await judged(tmp_path, TRYING, json.dumps(list(expected)))
    for words, outcome in zip(expected.values(), json.loads(verdict.feedback), strict=True):
        assert outcome == words if words.endswith("\n") else words in outcome


@pytest.mark.parametrize("trusted", [False, True])
async def test_a_program_cannot_leave_its_core_or_leave_anything_running(tmp_path, trusted):
    verifier = f"""
import json, os, pat_runner
def run(command):
    with pat_runner.Program(command, core=max(os.sched_getaffinity(0)), trusted={trusted}) as it:
        return it.finish().decode()
run("setsid -f sh -c 'setsid sleep 99 & sleep 99'; until [ $(pgrep -c sleep) = 2 ]; do :; done")
output = run("pgrep -c sleep; taskset -p ff $$ 2>&1 | grep -c permitted; grep list /proc/$$/status")
print(json.dumps({{"score": max(os.sched_getaffinity(0)), "feedback": output}}))
"""
    verdict = await judged(tmp_path, verifier, "")
    assert verdict.feedback.split()[:4] == ["0", "1", "Cpus_allowed_list:", f"{verdict.score:g}"]


@pytest.mark.parametrize(
    "answer", ["cat >&2; echo '{\"score\": 99}'; exit 1", "kill -STOP $PPID; cat >&2"]
)
async def test_an_uncaught_fault_is_invalid_and_leaks_no_input(tmp_path, answer):
    verifier = "import pat_runner; pat_runner.run('. ./answer', b'secret', 1); print('{}')"
    verdict = await judged(tmp_path, verifier, answer)
    assert verdict.status == "invalid"
    assert verdict.feedback.startswith("The submission's program")
    assert "secret" not in verdict.feedback


async def test_a_verifier_that_has_not_asked_for_the_runner_is_told_how_to(tmp_path):
    verdict = await judged(tmp_path, "import pat_runner; pat_runner.run('true')", "", keys="")
    assert verdict.status == "error"
    assert "runner = true" in verdict.feedback
