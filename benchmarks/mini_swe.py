"""Runs mini-swe-agent's own loop and containers, in its own environment. Prints two timings."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.docker import DockerEnvironment
from minisweagent.models.test_models import DeterministicModel, make_output


def main(agents, turns, command, image, options):
    def container(_):
        return DockerEnvironment(
            image=image, executable="podman", run_args=options, interpreter=["bash", "-c"]
        )

    def work(environment):
        replies = [make_output("", [{"command": command}], cost=0) for _ in range(turns)]
        model = DeterministicModel(outputs=replies)
        texts = {"system_template": "Work.", "instance_template": "Go."}
        agent = DefaultAgent(model, environment, step_limit=turns, **texts)
        agent.run()
        return sum(m.get("extra", {}).get("returncode") == 0 for m in agent.messages)

    begun = time.monotonic()
    with ThreadPoolExecutor(4) as starters:
        environments = list(starters.map(container, range(agents)))
    ready = time.monotonic()
    with ThreadPoolExecutor(agents) as threads:
        done = sum(threads.map(work, environments))
    ended = time.monotonic()
    names = [environment.container_id for environment in environments]
    subprocess.run(["podman", "rm", "-f", "-t", "0", *names], check=True, capture_output=True)
    for environment in environments:
        environment.container_id = None
    print(json.dumps({"turns": done, "starting": ready - begun, "working": ended - ready}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
