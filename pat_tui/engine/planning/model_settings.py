"""A model's settings for one run, from its preset and the user's options."""

from pat_tui.catalog.presets import find_preset, read_template
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.options import RunOptions
from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.model import (
    DEFAULT_REPLY_TOKENS,
    HostedPreset,
    Preset,
    Sampling,
    TokenPrices,
)
from pat_tui.domain.inference.reasoning import BUDGET_MESSAGE, default_budget, shrink_budget


def model_spec(
    name: str,
    digest: str | None,
    context: int,
    preset: Preset | HostedPreset | None,
    options: RunOptions,
) -> ModelSpec:
    sampling = preset.sampling if preset else Sampling()
    if options.temperature is not None:
        sampling = sampling.model_copy(update={"temperature": options.temperature})
    if effort := (options.reasoning_effort or sampling.reasoning_effort or "").strip().lower():
        sampling = sampling.model_copy(update={"reasoning_effort": effort})
    reply_tokens = _reply_tokens(preset, context)
    template = preset.template if isinstance(preset, Preset) else None
    return ModelSpec(
        name=name,
        hash=digest,
        context=context,
        reply_tokens=reply_tokens,
        sampling=sampling,
        api=preset.server.api if isinstance(preset, HostedPreset) else "chat",
        prices=_prices(name, preset, options) if name else None,
        template=read_template(template) if template else None,
        reasoning_tokens=_reasoning_tokens(preset, options, reply_tokens) if name else None,
        reasoning_message=preset.reasoning_message if preset else BUDGET_MESSAGE,
    )


def _reply_tokens(preset: Preset | HostedPreset | None, context: int) -> int:
    return min(preset.reply_tokens if preset else DEFAULT_REPLY_TOKENS, context // 4)


def _reasoning_tokens(
    preset: Preset | HostedPreset | None, options: RunOptions, reply_tokens: int
) -> int | None:
    asked = options.reasoning_tokens
    if asked is not None and asked >= reply_tokens:
        usual = preset.reply_tokens if preset else DEFAULT_REPLY_TOKENS
        more = (
            "raise --context, of which a reply may have a quarter"
            if reply_tokens < usual
            else "raise reply_tokens in a preset of your own"
        )
        raise BadInput(
            f"--reasoning-tokens {asked:,} leaves no room to act in a reply of {reply_tokens:,}",
            f"Use {default_budget(reply_tokens)} or so, or {more}.",
        )
    if asked is not None or not preset or preset.reasoning_tokens is None:
        return asked
    return shrink_budget(preset.reasoning_tokens, preset.reply_tokens, reply_tokens)


def _prices(
    name: str, preset: Preset | HostedPreset | None, options: RunOptions
) -> TokenPrices | None:
    rates = _given_prices(options, name)
    rates = rates or (preset.prices.rates if preset and preset.prices else None)
    if not rates and options.prices:
        raise BadInput(
            f"{options.prices} has no token prices for {name}",
            f'Add input and output, at its top or under [models."{name}"].',
        )
    if not rates and options.dollars:
        raise BadInput(
            f"--dollars needs the token prices of {name}",
            "Give --prices FILE, or a preset that has them; docs/servers.md has examples.",
        )
    return rates


def _given_prices(options: RunOptions, name: str) -> TokenPrices | None:
    if not options.prices:
        return None
    from pat_tui.analysis.data.prices import read_prices

    return read_prices(options.prices).given_for(name)


def check_prices(options: RunOptions) -> None:
    """As far as can be done before the model has been fetched, or its server asked."""
    if options.prices:
        _given_prices(options, "")
    elif options.dollars:
        preset = find_preset(options.model) if options.model else None
        _prices(options.model or "the model", preset, options)
