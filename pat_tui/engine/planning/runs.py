"""From the user's options to a run's exact settings. Cheap checks come before slow work."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version

from pat_tui.agent.harnesses.registry import installation
from pat_tui.agent.prompting import bundled_templates, check_prompts, prompts_hash
from pat_tui.catalog.prompts import load_prompts
from pat_tui.catalog.tasks import load_task, task_hash
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.options import MachineOptions, RunOptions
from pat_tui.domain.experiment.spec import ModelSpec, RunSpec
from pat_tui.domain.experiment.teams import DEFAULT_TEAM_SIZE, check_split
from pat_tui.domain.inference.model import DEFAULT_CONTEXT
from pat_tui.domain.inference.serving import LocalServing, RemoteServing
from pat_tui.engine.planning.local import fit_local, wishes_of
from pat_tui.engine.planning.model_settings import check_prices, model_spec
from pat_tui.engine.planning.models import Confirm, local_model, usual_context
from pat_tui.engine.planning.reasoning import settle_reasoning
from pat_tui.engine.planning.remote import hosted_preset, plan_remote
from pat_tui.engine.task_resources import divide_gpus, provide
from pat_tui.host import hardware
from pat_tui.host.install import packages


def plan_run(options: RunOptions, confirm: Confirm) -> RunSpec:
    team_size = options.team_size or min(DEFAULT_TEAM_SIZE, options.agents or DEFAULT_TEAM_SIZE)
    options = replace(options, team_size=team_size, agents=options.agents or 2 * team_size)
    return plan_runs([options], confirm)[0]


def plan_runs(runs: Sequence[RunOptions], confirm: Confirm) -> list[RunSpec]:
    """Of runs that share their servers, which are sized for them all."""
    drafts = [draft_run(options) for options in runs]
    packages.require(containers=True)
    agents = sum(draft.agents for draft in drafts)
    lead = max(runs, key=lambda options: options.context or 0)
    tasks = [draft.task for draft in drafts]
    remote = bool(lead.machine.server or hosted_preset(lead))
    task_gpus, machine = divide_gpus(tasks, lead.machine, remote=remote)
    serving: LocalServing | RemoteServing
    if remote:
        models, serving = _plan_remote(runs, agents)
    else:
        models, serving = _plan_local(runs, replace(lead, machine=machine), agents, confirm)
    models = settle_reasoning(models, serving)
    provide(tasks)
    return [
        draft.model_copy(update={"model": model, "serving": serving, "task_gpus": task_gpus})
        for draft, model in zip(drafts, models, strict=True)
    ]


def draft_run(options: RunOptions) -> RunSpec:
    """Checked in all but its model and servers, for which it holds stand-ins."""
    agents, team_size = options.agents or 0, options.team_size or 0
    check_split(agents, team_size)
    check_prices(options)
    cli = installation(options.harness)
    task = load_task(options.task, gpu=bool(options.machine.task_gpus))
    prompts = load_prompts(options.prompts, bundled_templates()) if options.prompts else {}
    draft = RunSpec(
        pat_version=version("pat-tui"),
        task=task,
        task_hash=task_hash(task),
        prompts=prompts,
        prompts_hash=prompts_hash(prompts),
        agents=agents,
        team_size=team_size,
        forum=options.forum,
        harness=options.harness,
        harness_version=cli.version if cli else None,
        seed=options.seed,
        label=options.label,
        budget=options.budget,
        wall_time=options.wall_time,
        dollars=options.dollars,
        model=model_spec("", None, DEFAULT_CONTEXT, None, options),
        serving=RemoteServing(url="", slots=0, timeout=0),
    )
    if prompts:
        check_prompts(draft)
    return draft


def refuse_local_options(options: MachineOptions) -> None:
    for name in ("gpus", "replicas", "cache_ram", "cache_disk", "kv_type"):
        if getattr(options, name) is not None:
            raise BadInput(
                f"--{name.replace('_', '-')} is for servers that pat starts",
                "Leave it out with --server.",
            )


def _plan_local(
    runs: Sequence[RunOptions], lead: RunOptions, agents: int, confirm: Confirm
) -> tuple[list[ModelSpec], LocalServing]:
    gpus = hardware.usable_gpus(lead.machine.gpus)
    found, preset = local_model(lead.model, gpus, lead.machine, confirm)
    wishes = wishes_of(lead.machine, agents, usual_context(preset), lead.context)
    serving, context = fit_local(found, lead.machine, wishes)
    name = preset.name if preset else found.path.stem
    return [
        model_spec(name, found.hash, run.context or context, preset, run) for run in runs
    ], serving


def _plan_remote(runs: Sequence[RunOptions], agents: int) -> tuple[list[ModelSpec], RemoteServing]:
    if runs[0].machine.server:  # beside a hosted preset, they may be for a sweep's other models
        refuse_local_options(runs[0].machine)
    served, serving = plan_remote(runs, agents)
    pairs = zip(served, runs, strict=True)
    return [model_spec(one.name, None, one.context, one.preset, run) for one, run in pairs], serving
