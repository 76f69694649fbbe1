"""From the options and the preset to what each kind of server is asked for."""

from dataclasses import replace

import pytest

from pat_tui.catalog.presets import presets
from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.experiment.grid import CellOptions
from pat_tui.domain.experiment.options import MachineOptions, RunOptions
from pat_tui.domain.experiment.plan import CellPlan, Plan
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.teams import Shard
from pat_tui.domain.inference.chat import ChatRequest, Message
from pat_tui.engine.planning.model_settings import model_spec
from pat_tui.engine.planning.runs import plan_run
from pat_tui.engine.planning.sweeps import plan_extension
from pat_tui.engine.run.model_client import ModelClient
from pat_tui.serving.remote.remote_pool import open_remote
from pat_tui.store.experiment import ExperimentFolder
from tests.support.imitations import DeepSeek, Ollama, Sglang, Vllm, delta, refuse, stream
from tests.support.lab import wait_until
from tests.support.stored_run import run_spec


def qwen(context=65_536, **options):
    preset = presets()["qwen3.8-27b"]
    return model_spec(preset.name, None, context, preset, RunOptions("", **options))


async def planned(model=None, server=None, **options):
    machine = MachineOptions(server=server and server.url, gpus=None if server else ())
    options = RunOptions("prime-sums", 1, model=model and str(model), machine=machine, **options)
    return await plan_run(options, lambda _: False)


def test_the_options_replace_the_presets_effort_and_budget():
    assert qwen().reasoning_words == "medium effort, at most 10,240 of a reply's 16,384 tokens"
    own = qwen(reasoning_effort=" XHigh", reasoning_tokens=0)
    assert (own.sampling.reasoning_effort, own.reasoning_tokens) == ("xhigh", 0)


def test_the_budget_shrinks_with_the_context_and_at_the_end_of_an_agents_tokens():
    assert qwen(16_384).reasoning_tokens == 2560
    budgets = [qwen().reasoning_budget(left) for left in (16_384, 1600, 400, 100)]
    assert budgets == [10_240, 1000, 144, 0]
    assert qwen(reasoning_tokens=16_383).reasoning_budget(1000) == 999
    assert qwen(reasoning_tokens=100).reasoning_budget(1000) == 100


@pytest.mark.parametrize(("context", "fix"), [(65_536, "reply_tokens"), (8192, "--context")])
def test_a_budget_that_fills_the_reply_is_refused(context, fix):
    with pytest.raises(BadInput, match="no room to act") as refusal:
        qwen(context, reasoning_tokens=context // 4)
    assert fix in refusal.value.fix


@pytest.mark.parametrize(
    "change", [{"template": "x"}, {"reasoning_tokens": 5}, {"reasoning_message": "x"}]
)
def test_runs_that_differ_in_template_or_reasoning_are_not_alike(change):
    one = run_spec().model_copy(update={"model": qwen()})
    other = one.model_copy(update={"model": qwen().model_copy(update=change)})
    assert one.conditions.differences(other.conditions) == [k.replace("_", " ") for k in change]


async def test_a_bare_file_gets_a_budget_if_its_model_reasons(hybrid_model, small_model):
    assert (await planned(hybrid_model.path, context=8192)).model.reasoning_tokens == 1536
    assert (await planned(small_model.path)).model.reasoning_tokens is None


async def test_what_a_template_cannot_honour_is_refused(hybrid_model, small_model):
    with pytest.raises(BadInput, match="has no levels of effort"):
        await planned(hybrid_model.path, reasoning_effort="low")
    with pytest.raises(BadInput, match="has no reasoning"):
        await planned(small_model.path, reasoning_tokens=10)


async def test_a_sweep_that_began_with_no_budget_is_extended_with_none(hybrid_model, tmp_path):
    spec = await planned(hybrid_model.path)
    old = spec.model_copy(
        update={"model": spec.model.model_copy(update={"reasoning_tokens": None})}
    )
    sweep = ExperimentFolder(tmp_path)
    sweep.write_plan(Plan(shard=Shard(), cells=(CellPlan(name="c", stage="", spec=old),)))

    async def extended(**more):
        machine, model = MachineOptions(gpus=()), str(hybrid_model.path)
        options = RunOptions("prime-sums", 2, 1, model=model, machine=machine, **more)
        return (
            (await plan_extension(sweep, [CellOptions("c", "", "", options)], bool)).cells[0].spec
        )

    spec = await extended()
    assert (spec.agents, spec.model.reasoning_tokens) == (2, None)
    with pytest.raises(BadInput, match="differs in its reasoning tokens"):
        await extended(reasoning_tokens=100)


@pytest.mark.parametrize("provider", [Ollama, DeepSeek])
async def test_a_budget_is_refused_for_a_server_that_would_ignore_it(provider):
    with provider() as server, pytest.raises(BadInput, match="no way to give"):
        await planned(server=server, reasoning_tokens=10)


async def ask_twice(server, **options):
    """Returns the incidents."""
    spec, incidents = await planned(server=server, **options), []
    async with open_remote(spec.serving, spec.model, incidents.append) as pool:
        client = ModelClient(pool, "run", spec.model, None, incidents.append)
        client.join("a1", "t1", 0)
        request = ChatRequest([Message("user", "Go.")], spec.model.reply_tokens, 0)
        await client.reply("a1", request)
        await client.reply("a1", replace(request, max_tokens=request.max_tokens // 2))
    return incidents


@pytest.mark.parametrize(
    ("provider", "read"),
    [
        (Vllm, lambda body: body["thinking_token_budget"]),
        (Sglang, lambda body: body["custom_params"]["thinking_budget"]),
    ],
)
async def test_each_provider_gets_the_budget_under_its_own_name(provider, read):
    with provider() as server:
        assert await ask_twice(server, reasoning_tokens=10_000, reasoning_effort="low") == []
    assert [(read(b), b["reasoning_effort"]) for b in server.bodies] == [
        (10_000, "low"),
        (5000, "low"),
    ]


async def test_a_sweep_stored_without_chosen_settings_takes_them_from_its_labels():
    with Vllm() as server:
        stored = (await planned(server=server)).model_dump(exclude={"model": {"chosen"}})
    stored |= {"cell": {"name": "c"}, "label": "x, temperature=1.5, reasoning-effort=low"}
    assert RunSpec.model_validate(stored).model.chosen == ("reasoning_effort", "temperature")


async def test_a_budget_that_a_server_refuses_fails_and_one_that_it_passes_is_an_incident():
    refusal = refuse(400, "thinking_token_budget is set but cannot be used")
    with Vllm({1: refusal}) as server, pytest.raises(PatError, match="reasoning-tokens=10"):
        await ask_twice(server, reasoning_tokens=10)
    endless = stream(delta("length", reasoning_content="Hm. " * 1000), "[DONE]")
    with Sglang({1: endless, 2: endless}) as server:
        (incident,) = await ask_twice(server, reasoning_tokens=10)
    assert "past its budget of 10" in incident


def test_a_run_shows_its_tokens_before_any_turn_has_ended(lab):
    with Vllm({1: stream(*[delta(reasoning="Hm")] * 250, end="stall")}) as server:
        lab.run(server, agents=1, tokens=1000, detach=True)
        wait_until(lambda: lab.status()["pending_tokens"] == 250)
        (agent,) = lab.agents().values()
        assert (agent["pending_tokens"], agent["generated_tokens"], agent["budget_used"]) == (
            250,
            0,
            0,
        )
        shown = lab.pat("status", lab.run_folder).stdout
        assert "about 250 tokens so far" in shown
        assert "25%" in shown
        reading = "SELECT serving -> 'replicas' -> 0 ->> 'pending_tokens' FROM machine_samples"
        assert (250,) in lab.rows(reading)
        lab.ctl("stop")
        lab.wait_for_end()
