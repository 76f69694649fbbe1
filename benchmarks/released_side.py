"""Runs the workload with an earlier commit's pat_tui first on the path. See released.py."""

import asyncio
import json
import sys
from dataclasses import asdict
from importlib import import_module

from pat_tui.serving.local import open_local

from pat_tui.domain import chat, spec
from pat_tui.host.folders import private_folder


async def run(commit, job):
    assert commit in spec.__file__, spec.__file__
    sys.modules["pat_tui.domain.inference.chat"] = chat  # the workload uses today's name
    workload = import_module("benchmarks.workload")
    serving, model = spec.LocalServing(**job["serving"]), spec.ModelSpec(**job["model"])
    async with private_folder() as logs, open_local(serving, model, logs.joinpath, print) as pool:
        return await workload.through_pool(pool, workload.Work(**job["work"]))


if __name__ == "__main__":
    print(json.dumps(asdict(asyncio.run(run(sys.argv[1], json.loads(sys.argv[2]))))))
