"""Whole runs on servers that fail, that want a key, and that charge."""

import json
from contextlib import suppress
from dataclasses import asdict

import psutil
import pytest

from pat_tui.domain.inference.model import TokenPrices
from pat_tui.domain.inference.money import cost
from tests.support import sweeps
from tests.support.imitations import DeepSeek, OpenAi, Sglang, delta, refuse, stream, whole_call
from tests.support.lab import wait_until

KEY = "sk-test/0123456789abcdefghijklmnop"
DOUBLED = whole_call("echo doubled >> log")


def logs(folder):
    return [log.read_text().split() for log in sorted(folder.glob("workspaces/*/log"))]


def test_every_failure_is_outlived_with_nothing_lost_doubled_or_leaked(lab):
    listings, stall = [], stream(DOUBLED, end="stall")
    faults = [
        refuse(500, f"Upstream refused Bearer {KEY}"),
        refuse(429, "Slow down", {"Retry-After": "0.2"}),
        stream({"error": {"message": "The request queue is full.", "code": 503}}, "[DONE]"),
        refuse(502, "Bad gateway"),
        stream(DOUBLED),
        stream(DOUBLED, end="reset"),
        stream(DOUBLED, delta("abort"), "[DONE]"),
        stream(DOUBLED, delta("insufficient_system_resource"), "[DONE]"),
        stream(DOUBLED, {"error": {"message": f"parser failed for {KEY}"}}, "[DONE]"),
        stream(delta(content="x"), f"<html>{KEY}"),
    ]
    lab.environment["PAT_API_KEY"] = KEY
    with (
        Sglang({1 + 2 * n: fault for n, fault in enumerate(faults)}, KEY) as flaky,
        Sglang({3: stall}, KEY) as stalling,
        Sglang({3: stall, 4: stall}, KEY) as dying,
    ):
        replicas = f"{flaky.url},{stalling.url}"
        options = {"agents": 6, "team_size": 1, "turns": 6, "server_timeout": "3s", "detach": True}
        lab.pat(*lab.arguments(dying, **options), "--server", replicas)
        wait_until(lambda: len(dying.bodies) == 4)  # both of its agents
        dying.close()
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                listings.append(f"{process.name()} {process.cmdline()} {process.environ()}")
        lab.wait_for_end()

    status = lab.status()
    assert (status["state"], flaky.faults, stalling.faults) == ("finished", {}, {})
    assert logs(lab.run_folder) == [["1", "2", "4", "5", "6"]] * 6
    assert status["usage"] == asdict(flaky.billed + stalling.billed + dying.billed)
    incidents = "\n".join(text for (text,) in lab.rows("SELECT text FROM incidents"))
    for words in ("Bearer [key]", f"{dying.url} failed", f"{stalling.url} failed (no answer"):
        assert words in incidents

    assert {"podman", "conmon"} <= {listing.split()[0] for listing in listings}
    assert not [listing for listing in listings if KEY in listing]
    export = lab.pat("export", lab.run_folder, "--format", "jsonl").stdout
    files = [file.read_bytes() for file in lab.folder.rglob("*") if file.is_file()]
    assert "Thought 2" in export
    assert not [data for data in [export.encode(), *files] if KEY[8:].encode() in data]


def test_a_wrong_key_fails_at_the_start_and_is_not_echoed(lab):
    lab.environment["PAT_API_KEY"] = KEY
    with DeepSeek(key="another") as server:
        error = lab.run(server, status=1).stderr
    assert "Incorrect API key provided: Bearer [key]\nSet PAT_API_KEY" in error
    assert (server.bodies, lab.run_folder.exists()) == ([], False)


def test_a_sweep_never_passes_its_cap_through_a_crash_and_goes_on_once_it_is_raised(lab):
    prices, preset = TokenPrices(10, 1, 10_000), lab.folder / "mine.toml"  # a reply is $0.30

    def spending():
        spent = lab.status()["spending"]
        assert spent["dollars"] == pytest.approx(cost(prices, server.billed))
        return spent

    lab.environment["PAT_API_KEY"] = KEY
    with OpenAi({number: stream(end="stall") for number in (3, 4)}, KEY) as server:
        preset.write_text(
            f'reply_tokens = 100\n[server]\nurl = "{server.url}"\nmodel = "gpt-5.6-sol"\n'
            'api = "responses"\n[prices]\ninput = 10\ncached = 1\noutput = 10_000\n'
        )
        options = {"model": preset, "agents": 2, "turns": 4, "dollars": 3}
        engine = lab.spawn(*sweeps.sweep_arguments(lab, None, "--team-sizes", "1,2", **options))
        # Two replies have come. Two more hang at over a dollar each, which leaves no room.
        query = "SELECT 1 FROM charges WHERE confirmed"
        wait_until(lambda: len(server.bodies) == 4 and len(sweeps.rows(lab, query)) == 2)
        assert set(psutil.Process(engine.pid).environ()["PAT_API_KEY"]) == {"*"}
        engine.kill()
        engine.wait()
        wait_until(lambda: not lab.processes())

        printed = lab.pat("resume", lab.run_folder).stdout
        spent = spending()
        assert (len(server.bodies), spent["cap"], spent["capped"]) == (4, 3, True)
        assert 2 < spent["unconfirmed"] < 3 - spent["dollars"]
        assert "Spent: $0.60 of $3.00, and at most $2." in printed
        assert f"pat resume {lab.run_folder} --dollars MORE" in printed

        lab.pat("resume", lab.run_folder, "--dollars", "$20")
        assert (lab.status()["state"], spending()["cap"]) == ("finished", 20)
    assert lab.status()["usage"] == asdict(server.billed)
    (price,) = json.loads(lab.pat("report", lab.run_folder, "--json").stdout)["prices"]
    assert (price["per_million_tokens"], price["stored"]) == (asdict(prices), True)
