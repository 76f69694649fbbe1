"""A model's settings for one run, from its preset and the user's options."""

from pat_tui.catalog.presets import find_preset
from pat_tui.domain.errors import BadInput
from pat_tui.domain.model import DEFAULT_REPLY_TOKENS, HostedPreset, Preset, Sampling, TokenPrices
from pat_tui.domain.options import RunOptions
from pat_tui.domain.spec import ModelSpec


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
    return ModelSpec(
        name=name,
        hash=digest,
        context=context,
        reply_tokens=min(preset.reply_tokens if preset else DEFAULT_REPLY_TOKENS, context // 4),
        sampling=sampling,
        api=preset.server.api if isinstance(preset, HostedPreset) else "chat",
        prices=_prices(name, preset, options) if name else None,
    )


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
    from pat_tui.analysis.prices import read_prices  # its package brings numpy with it

    return read_prices(options.prices).given_for(name)


def check_prices(options: RunOptions) -> None:
    """As far as can be done before the model has been fetched, or its server asked."""
    if options.prices:
        _given_prices(options, "")
    elif options.dollars:
        preset = find_preset(options.model) if options.model else None
        _prices(options.model or "the model", preset, options)
