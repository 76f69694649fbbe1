"""The workload on the pat of an earlier commit, which had a slot for each whole context.

benchmarks/released_side.py is the program that runs there.
"""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from benchmarks.workload import Pass
from pat_tui.host.atomic_dir import made_once
from pat_tui.host.folders import cache_entry

COMMIT = "14202dd"
_CHECKOUT = Path(__file__).parent.parent
_SHAPE = ("trained_context", "kv_bytes_per_token", "state_bytes")


def has_history():
    found = ["git", "-C", _CHECKOUT, "cat-file", "-e", COMMIT]
    return (_CHECKOUT / ".git").exists() and subprocess.run(found, check=False).returncode == 0


def run_released(serving, model, work):
    """On the same server, weights and devices, with the settings that it knew."""
    home = made_once(cache_entry("benchmarks", f"pat-{COMMIT}"), _extract)
    (plan,) = serving.replicas
    kept = {"program", "version", "weights", "cache_ram", "cache_disk", "timeout"}
    job = {
        "serving": serving.model_dump(mode="json", include=kept)
        | {"shape": {name: getattr(serving.shape, name) for name in _SHAPE}}
        | {"replicas": [plan.model_dump(include={"gpus", "devices", "threads"})]},
        "model": model.model_dump(include={"name", "hash", "context", "reply_tokens", "sampling"}),
        "work": asdict(work),
    }
    job["serving"]["replicas"][0]["slots"] = work.room
    command = [sys.executable, "-P", "-m", "benchmarks.released_side", COMMIT, json.dumps(job)]
    environment = os.environ | {"PYTHONPATH": f"{home}:{_CHECKOUT}"}
    return Pass(**json.loads(subprocess.check_output(command, env=environment)))


def _extract(folder):
    archive = subprocess.check_output(["git", "-C", _CHECKOUT, "archive", COMMIT, "pat_tui"])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
