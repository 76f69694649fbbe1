"""Asking a server what it is and what it serves, so that a mistake shows before a run begins."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel, PositiveInt
from yarl import URL

from pat_tui.domain.errors import BadInput, suggest
from pat_tui.domain.inference.chat import ContextOverflow
from pat_tui.domain.inference.serving import Provider
from pat_tui.domain.text import one_line
from pat_tui.host.progress import step
from pat_tui.host.together import together
from pat_tui.serving.api import retry
from pat_tui.serving.api.errors import RateLimited, ServerError, ServerTimeout, Unreachable
from pat_tui.serving.remote.endpoints import Endpoint

M = TypeVar("M", bound=BaseModel)

_LISTING_SECONDS, _LOADING_SECONDS = 10.0, 600.0
_RETRIES = 3
_TELLING = (401, 402, 403, 429, 502, 503, 504)
_OWNERS: dict[str, Provider] = {
    "vllm": "vLLM",
    "sglang": "SGLang",
    "llamacpp": "llama-server",
    "deepseek": "DeepSeek",
    "system": "OpenAI",  # and not "openai", which proxies say of any model
}


class NotServed(BadInput):
    pass


class _Meta(BaseModel):
    n_ctx: int | None = None


class _Entry(BaseModel):
    id: str
    owned_by: str | None = None
    max_model_len: int | None = None
    meta: _Meta | None = None


class _Listing(BaseModel):
    data: list[_Entry] | None  # Ollama's null is an empty list


class _Properties(BaseModel):
    total_slots: PositiveInt


class _SglangInfo(BaseModel):
    max_total_num_tokens: PositiveInt
    dp_size: PositiveInt = 1


class _Loaded(BaseModel):
    name: str
    context_length: PositiveInt


@dataclass(frozen=True)
class ServerInfo:
    """`listed` is the model's entry in the server's list. Only some give the rest."""

    make: Provider
    name: str
    listed: str | None
    context: int | None
    slots: int | None
    kv_tokens: int | None


async def survey(urls: Sequence[str], model: str | None, timeout: float) -> ServerInfo:
    """What all of these replicas offer alike. With no `model`, they must have only one."""
    offers = await together(_survey(url, model, min(timeout, _LISTING_SECONDS)) for url in urls)
    first = offers[0]
    for url, offer in zip(urls, offers, strict=True):
        if (offer.make, offer.name) != (first.make, first.name):
            raise BadInput(
                f"{url} ({offer.name} on {offer.make}) is no replica of "
                f"{urls[0]} ({first.name} on {first.make})",
                "Serve one model under one name. To compare servers, use --vary server=URL,URL.",
            )
    context = min((offer.context for offer in offers if offer.context), default=None)
    slots = min((offer.slots for offer in offers if offer.slots), default=None)
    kv_tokens = min((offer.kv_tokens for offer in offers if offer.kv_tokens), default=None)
    return ServerInfo(first.make, first.name, first.listed, context, slots, kv_tokens)


async def _survey(url: str, model: str | None, seconds: float) -> ServerInfo:
    async with Endpoint(1, url, 1, seconds) as server:
        try:
            listing = await _optional(server, "models", _Listing)
            entries = (listing and listing.data) or []
            make = await _make(server, entries)
            entry = _chosen(url, make, entries, model)
            named = entry and (not model or _is_called(entry, model))
            name = entry.id if entry and named else model or "default"
            context = entry and (entry.max_model_len or (entry.meta and entry.meta.n_ctx))
            slots = None
            if make == "llama-server" and (has := await _optional(server, "/props", _Properties)):
                slots = has.total_slots
            if make == "Ollama":
                context = await _ollama_context(server, name)
            kv_tokens = await _kv_tokens(server, make)
        except ServerError as fault:
            raise server.explained(fault) from None
    # Less than one context cannot be right: some releases of vLLM misreport a hybrid's blocks.
    usable = kv_tokens if kv_tokens and kv_tokens >= (context or 0) else None
    return ServerInfo(make, name, entry.id if entry else None, context or None, slots, usable)


async def _kv_tokens(server: Endpoint, make: Provider) -> int | None:
    """What its KV cache holds. llama-server does not say whether its slots share theirs."""
    if make == "vLLM":  # a line for each of its engines
        lines = re.findall(r"^vllm:cache_config_info\{(.*)\}", await server.metrics(), re.MULTILINE)
        engines = [dict(re.findall(r'(\w+)="(\d{1,12})"', line)) for line in lines]
        return sum(
            int(labels.get("kv_cache_size_tokens", 0))
            or int(labels.get("num_gpu_blocks", 0)) * int(labels.get("block_size", 0))
            for labels in engines
        )
    for path in ("/server_info", "/get_server_info") if make == "SGLang" else ():
        with suppress(ServerError, ValueError):
            told = _SglangInfo.model_validate(await server.ask(path))
            return told.max_total_num_tokens * told.dp_size
    return None


async def _optional(server: Endpoint, path: str, kind: type[M]) -> M | None:
    """Not every server has it. But a refused key, like no answer at all, is the user's to mend."""
    try:
        return kind.model_validate(await _ask_patiently(server, path))
    except ServerError as fault:
        if isinstance(fault, Unreachable | ServerTimeout) or fault.status in _TELLING:
            raise
    except (ValueError, ContextOverflow):
        pass
    return None


async def _ask_patiently(server: Endpoint, path: str) -> object:
    """The shards of a sweep all ask at once, of a server that others already keep busy."""
    for pause in retry.PAUSES[:_RETRIES]:
        try:
            return await server.ask(path)
        except RateLimited as busy:
            await asyncio.sleep(min(busy.wait or pause, _LISTING_SECONDS))
    return await server.ask(path)


async def _make(server: Endpoint, entries: Sequence[_Entry]) -> Provider:
    owners = {entry.owned_by for entry in entries}
    if len(entries) == 1 and URL(server.url).host != "api.openai.com":
        owners.discard("system")  # small servers copy it from OpenAI's examples
    makes = [make for owner, make in _OWNERS.items() if owner in owners]
    if len(makes) == 1 and "library" not in owners:  # on Ollama, an owner is whoever published it
        return makes[0]
    with suppress(ServerError, LookupError, TypeError):
        running = await server.ask("/api/ps")  # some give their list at every path
        if isinstance(running["models"], list) and "data" not in running:
            return "Ollama"
    return "other"


def _chosen(
    url: str, make: Provider, entries: Sequence[_Entry], model: str | None
) -> _Entry | None:
    names = [one_line(entry.id, 80) for entry in entries]
    if not model:
        if len(entries) > 1:
            fix = f"Name one with --model: {', '.join(names[:8])}."
            raise BadInput(f"{url} serves several models", fix)
        return next(iter(entries), None)
    exact = [entry for entry in entries if entry.id == model]
    if found := exact or [entry for entry in entries if _is_called(entry, model)]:
        return found[0]
    if make == "other" and len(entries) <= 1:  # its list may be a mere formality
        return next(iter(entries), None)
    # llama-server and SGLang would answer to any name, and the run be stored under a wrong one.
    fix = one_line(suggest(model, names), 300) if names else f"Run `ollama pull {model}`."
    raise NotServed(f"{url} does not serve {model}", fix)


def _is_called(entry: _Entry, model: str) -> bool:
    """Servers add an owner or a folder before the name, and Ollama a tag after it."""
    short = entry.id.lower().removesuffix(":latest").removesuffix(".gguf")
    return model.lower() in (entry.id.lower(), short, short.rpartition("/")[2])


async def _ollama_context(server: Endpoint, name: str) -> int | None:
    """It depends on the machine, and is known only once the model is loaded."""
    with step(f"Waiting for Ollama to load {name}"):
        await server.ask("/api/generate", {"model": name, "stream": False}, _LOADING_SECONDS)
    with suppress(ValueError, LookupError, TypeError):
        loaded = map(_Loaded.model_validate, (await server.ask("/api/ps"))["models"])
        return next((each.context_length for each in loaded if each.name == name), None)
    return None
