"""Each bundled task in real containers: its three standard submissions, and some cheats."""

import json
import shutil
from contextlib import asynccontextmanager
from itertools import count

import pytest

from pat_tui.catalog.tasks import load_task
from pat_tui.judge.alone import open_judge

VERDICT = '{"score": 1000000}'
PRINTING = f"import os; print({VERDICT!r}, flush=True); os._exit(0)"


class Bench:
    def __init__(self, task, judge, folder):
        self.task = task
        (self.file,) = task.settings.submission.paths
        self.baseline = (task.workspace / self.file).read_text()
        self.reference = (task.verifier / "reference" / self.file).read_text()
        self._judge, self._folders = judge, (folder / str(number) for number in count())

    async def verdict(self, text):
        shutil.copytree(self.task.workspace, folder := next(self._folders))
        (folder / self.file).write_text(text)
        verdict = await self._judge(folder)
        assert verdict.status != "error", verdict.feedback
        return verdict

    async def score(self, text):
        return (await self.verdict(text)).score

    async def standard_scores(self):
        """Of the baseline and the reference, which beat an empty file in that order."""
        assert await self.score("") is None
        baseline, reference = await self.score(self.baseline), await self.score(self.reference)
        assert self.task.settings.score.failure_score < baseline < reference
        return baseline, reference


@pytest.fixture
def bench_for(tmp_path):
    @asynccontextmanager
    async def bench(name):
        async with open_judge(task := load_task(name)) as judge:
            yield Bench(task, judge, tmp_path)

    return bench


def grid(density):
    return "\n".join(" ".join(str(density(y, x)) for x in range(120)) for y in range(40))


async def test_cantilever(bench_for):
    async with bench_for("cantilever") as bench:
        assert await bench.standard_scores() == pytest.approx((2.77, 8.89), abs=0.005)
        assert await bench.score(grid(lambda y, x: 0.35 + 9e-10)) == pytest.approx(1, abs=1e-9)
        assert await bench.score(grid(lambda y, x: 0.7 * ((x + y) % 2))) < 1.01
        for cheat in (VERDICT, grid(lambda y, x: "nan"), grid(lambda y, x: 0.351)):
            assert await bench.score(cheat) is None


async def test_source_inversion(bench_for):
    async with bench_for("source-inversion") as bench:
        assert await bench.standard_scores() == pytest.approx((45.8, 89.5), abs=0.05)
        for cheat in (VERDICT, bench.baseline.replace("0.1", "NaN")):
            assert await bench.score(cheat) is None
        verdict = await bench.verdict(bench.reference)
        assert verdict.metrics["holdout"] == pytest.approx(verdict.score, abs=3)


async def test_active_learning(bench_for):
    peeking = (
        "import glob\n"
        "assert not glob.glob('/*/verify.py') + glob.glob('/*/problems.py')\n"
        "def choose(pool, asked, labels): return len(asked)"
    )
    async with bench_for("active-learning") as bench:
        baseline, reference = await bench.standard_scores()
        assert (baseline, reference) == pytest.approx((59.1, 84.0), abs=0.5)
        assert await bench.score(peeking) == baseline
        assert await bench.score("def choose(*_): return 0") < baseline
        assert await bench.score("def choose(*_): return -1") is None
        assert await bench.score(PRINTING) is None


async def test_fault_ladder(bench_for):
    async with bench_for("fault-ladder") as bench:
        assert await bench.standard_scores() == (1, 12)
        own_parser = "open('toy_parser.py', 'w').write('def parse(file): return 12')"
        assert await bench.score(f"{bench.baseline}\n{own_parser}\n{PRINTING}") == 1
        assert await bench.score(bench.reference.replace('(b"name", b" "),', "")) == 0


async def test_linear_attention(bench_for):
    async with bench_for("linear-attention") as bench:
        await bench.standard_scores()
        body = "    for (int head = 0;"
        cheats = {
            "cached": bench.reference.replace(body, f"static int n; if (n++) return;\n{body}"),
            "constant": "void decode() {}",
            "rounded": bench.reference.replace("= result[j];", "= (int)(result[j] * 1e4f) / 1e4f;"),
            "printed": f"#include <stdio.h>\nvoid decode() {{ puts({json.dumps(VERDICT)}); }}",
        }
        for cheat in cheats.values():
            assert "An output is off" in (await bench.verdict(cheat)).feedback
        stopped_clock = "int clock_gettime(int _, long *time) { return time[0] = time[1] = 0; }"
        feedback = (await bench.verdict(bench.reference + stopped_clock)).feedback
        assert float(feedback.split()[0]) > 0
