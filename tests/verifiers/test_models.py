"""The physics behind two tasks, against what is known of it."""

import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

from pat_tui.catalog.tasks import load_task


@pytest.fixture
def module(monkeypatch):
    def load(task, name):
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        monkeypatch.syspath_prepend(load_task(task).verifier)
        return import_module(name)

    return load


def test_the_cantilevers_solver_agrees_with_timoshenko_beam_theory(module):
    fem, depth, length = module("cantilever", "fem"), 20, 200
    forces = fem.loads(depth, length)
    moved = fem.displacements(np.ones((depth, length)), forces)
    shear_stiffness = 5 / 6 * depth / (2 * (1 + fem.POISSON))
    theory = [span**3 / (3 * depth**3 / 12) + span / shear_stiffness for span in (200, 100)]
    assert (forces * moved).sum(axis=0) == pytest.approx(theory, rel=0.01)


def test_a_plume_holds_the_mass_that_was_released_and_has_not_decayed(module):
    plume, site = module("source-inversion", "plume"), module("source-inversion", "site_truth")
    x, y = (axis.ravel() for axis in np.mgrid[-200:1400:10.0, -250:250:4.0])
    mass = 40 * plume.predict(site.TRUTH | {"decay": 0}, x, y, np.full(len(x), 10.0)).sum()
    assert mass == pytest.approx(sum(sum(s["release"]) for s in site.TRUTH["sources"]), rel=1e-3)


def test_the_public_readings_come_from_the_hidden_truth():
    task = load_task("source-inversion")
    made = subprocess.check_output([sys.executable, "-B", "site_truth.py"], cwd=task.verifier)
    assert made == (task.data / "readings.csv").read_bytes()
