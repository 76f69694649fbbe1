"""Runs a team of SmolLM3-3B agents, with reasoning and native tool calls. Exits 1 on a miss."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.figures import missed, table, target
from pat_tui.catalog.tasks import load_task
from tests.support.lab import PAT, Lab

TASK = "prime-sums"
# So little reasoning, and so few tokens, that two cores finish in about ten minutes.
OPTIONS = "--model smollm3-3b --agents 3 --turns 3 --tokens 600 --reasoning-tokens 48"

# An agent's last turn may be cut off at its first token, when its budget ends.
# A call that is not native is read from the reply's text, and gets an id of pat's: call-TURN-0.
_TURNS = """
SELECT agent, number, prompt_tokens, cached_tokens, generated_tokens, length(reasoning),
       (SELECT group_concat(name, ' ') FROM calls
        WHERE agent = t.agent AND turn = t.number AND call_id NOT LIKE 'call-%')
FROM turns t WHERE NOT cut_off ORDER BY agent, number
"""
# The last token of a reply is never evaluated in its own turn.
_EVALUATED_AGAIN = """
SELECT total(last.prompt_tokens + last.generated_tokens - 1 - now.cached_tokens)
FROM turns last JOIN turns now ON now.agent = last.agent AND now.number = last.number + 1
"""


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--out", type=click.Path(path_type=Path), help="Keep the run here.")
@click.argument("more", nargs=-1)
def main(out, more):
    """MORE are options for `pat run`, which replace the check's own."""
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Path(folder))
        lab.run_folder = out.absolute() if out else lab.run_folder
        start = load_task(TASK).workspace
        baseline = json.loads(lab.pat("verify", TASK, start, "--json").stdout)["score"]
        options = OPTIONS.split()
        command = [*PAT, "run", TASK, "--headless", "--out", str(lab.run_folder), *options, *more]
        if subprocess.run(command, check=False).returncode:
            sys.exit(1)
        status, turns = lab.status(), lab.rows(_TURNS)
        again = lab.value(_EVALUATED_AGAIN)
    heads = ("Agent", "Turn", "Prompt", "Cached", "Generated", "Reasoning, characters", "Calls")
    table(f"Whole turns; {again:.0f} tokens were evaluated again", [heads, *turns])
    best = status["best"]["score"] if status["best"] else 0
    target(f"best score, from {baseline:g}", best, least=baseline + 1)
    target("turns with no reasoning", sum(not turn[-2] for turn in turns), most=0)
    target(
        "share of turns with a native call",
        sum(bool(turn[-1]) for turn in turns) / max(1, len(turns)),
        least=0.5,
    )
    target("cache misses", status["cache_misses"], most=0)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
