"""What an agent can reach, and what becomes of the run when it misbehaves."""

import os
from pathlib import Path

from tests.support.lab import write_task
from tests.support.scripted import Say, call, shell, steps, submit


def test_an_agent_sees_no_network_no_other_workspace_no_database_and_no_verifier(lab, serve):
    def script(asked):
        if asked.number == 2:
            return shell("echo mine > canary")
        port = server.url.split(":")[2].split("/")[0]
        return steps(
            shell(f"echo > /dev/tcp/127.0.0.1/{port}"),
            shell("tail -n +3 /proc/net/dev | cut -d: -f1 | xargs"),
            shell("sleep 1; touch own-canary"),
            shell(
                "find / -path /proc -prune -o -path /usr -prune -o "
                r"\( -name '*canary' -o -name 'run.db*' -o -name verify.py \) -print 2>/dev/null"
            ),
            shell(f"ls {lab.run_folder} {lab.task} {Path.cwd()} 2>&1 | grep -c 'No such file'"),
            shell("touch /usr/x /etc/x /opt/packages/x 2>&1 | grep -c Read-only"),
            shell("grep -E 'CapEff|CapBnd|NoNewPrivs' /proc/self/status | cut -f2 | xargs"),
            shell("env | grep -c PAT_"),
        )(asked)

    lab.environment["PAT_API_KEY"] = "secret"
    server = serve(script)
    lab.run(server, agents=2, turns=8)
    reach, interfaces, _, found, missing, read_only, powers, variables = lab.results()
    assert "Connection refused" in reach
    assert interfaces == "lo"
    assert found == "/workspace/own-canary"
    assert (missing, read_only) == ("3", "3")
    assert powers == "0000000000000000 0000000000000000 1"
    assert variables.startswith("0\n")
    owner = (lab.run_folder / "workspaces" / "a2" / "canary").stat().st_uid
    assert owner != 0
    assert os.geteuid() in (0, owner)


def test_each_kind_of_misbehaviour_gets_a_clear_result_and_the_run_goes_on(lab, serve):
    secret = lab.folder / "secret"
    secret.write_text("999")
    write_task(lab.task, more="[environment]\nprocesses = 32")

    def hand_in(command):
        return Say(calls=(*shell(f"rm answer; {command}").calls, *call("submit").calls))

    attempts = [
        (hand_in(f"ln -s {secret} answer"), "Invalid. answer is a link."),
        (hand_in("mkfifo answer"), "Invalid. answer is a pipe."),
        (hand_in("echo nan > answer"), "Invalid. The score is nan, which is not a finite number."),
        (shell("for i in $(seq 64); do sleep 60 & done; wait"), "process limit of 32 was reached"),
        (shell("yes"), "Killed after printing more than 64 MiB."),
        (shell("sleep infinity", timeout=1), "Timed out after 1s"),
        (shell("kill -9 -1; kill -9 1; kill -9 $$"), "Exit status 137"),
        (submit(5), "Score: 5."),
    ]
    lab.run(serve(steps(*(reply for reply, _ in attempts))), agents=1, turns=len(attempts))

    last_results = dict(lab.rows("SELECT turn, result FROM calls ORDER BY turn, position"))
    for turn, (_, expected) in enumerate(attempts, start=1):
        assert expected in last_results[turn]
        assert len(last_results[turn]) < 17_000
    status = lab.status()
    assert (status["state"], status["best"]["score"]) == ("finished", 5)
