import asyncio
from contextlib import closing

import pytest
from pydantic import BaseModel

from pat_tui.control.sending import send
from pat_tui.control.server import Acknowledgement, listen
from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.experiment.steering import Command
from pat_tui.host.folders import private_folder


@pytest.fixture
async def socket():
    async with private_folder() as folder:
        yield folder / "control.sock"


async def echo(command):
    return f"{command.target} {command.key}"


async def test_each_client_gets_the_answer_to_its_own_command(socket):
    commands = [Command(action="stop", target=f"t{number}") for number in range(20)]
    async with listen(socket, echo):
        answers = await asyncio.gather(*(send(socket, command) for command in commands))
    assert answers == [await echo(command) for command in commands]
    assert len({command.key for command in commands}) == 20


class ReleasedAnswer(BaseModel, extra="forbid"):
    """All that pat's first release sends or accepts, as one line."""

    accepted: bool
    text: str
    fix: str = ""


@pytest.mark.parametrize(("kind", "status"), [(BadInput, 2), (PatError, 1)])
async def test_a_refusal_reaches_the_client_with_its_fix_and_exit_status(socket, kind, status):
    async def refuse(_):
        raise kind("there is no team t9", "Choose from: t1.")

    async with listen(socket, refuse):
        with pytest.raises(PatError, match="there is no team t9\nChoose from: t1") as caught:
            await send(socket, Command(action="stop", target="t9"))
    assert (type(caught.value), caught.value.exit_status) == (kind, status)


async def test_an_older_client_understands_a_refusal(socket):
    async def refuse(_):
        raise PatError("the run is ending", "Wait.")

    async with listen(socket, refuse):
        reader, writer = await asyncio.open_unix_connection(socket)
        with closing(writer):
            writer.write(b'{"action": "pause"}\n')
            answer = ReleasedAnswer.model_validate_json(await reader.readline())
    assert answer == ReleasedAnswer(accepted=False, text="the run is ending", fix="Wait.")


async def test_an_older_engine_is_understood(socket):
    async def serve(reader, writer):
        with closing(writer):
            command = Command.model_validate_json(await reader.readline())
            answer = ReleasedAnswer(accepted=command.target is None, text="said", fix="fix")
            writer.write(answer.model_dump_json().encode() + b"\n")

    with closing(await asyncio.start_unix_server(serve, socket)):
        assert await send(socket, Command(action="stop")) == "said"
        with pytest.raises(BadInput, match="said\nfix"):
            await send(socket, Command(action="stop", target="t9"))


@pytest.mark.parametrize(
    "line", [b"\n", b"\xff\n", b'{"action": "dance"}\n', b"x" * 70_000 + b"\n"], ids=len
)
async def test_an_unknown_command_is_refused_and_the_engine_goes_on(socket, line):
    async with listen(socket, echo):
        reader, writer = await asyncio.open_unix_connection(socket)
        with closing(writer):
            writer.write(line)
            assert not Acknowledgement.model_validate_json(await reader.readline()).accepted
        assert await send(socket, Command(action="stop", key="k")) == "None k"


async def test_a_command_past_the_limit_is_refused_at_either_end(socket):
    command = Command(action="exclude", target="t1", reason="x" * limits.CONTROL_MESSAGE)
    async with listen(socket, echo):
        with pytest.raises(BadInput, match="at most 1 MiB"):
            await send(socket, command)
        reader, writer = await asyncio.open_unix_connection(socket)
        with closing(writer):
            writer.write(b"x" * (limits.CONTROL_MESSAGE + 1))
            assert (
                "at most 1 MiB" in Acknowledgement.model_validate_json(await reader.readline()).text
            )


async def test_an_answer_that_quotes_a_long_command_still_arrives(socket):
    async with listen(socket, echo):
        assert await send(socket, Command(action="stop", target="x" * 100_000)) == "x" * 1999 + "…"


async def test_a_silent_client_holds_up_nobody(socket):
    async with listen(socket, echo):
        _, writer = await asyncio.open_unix_connection(socket)
        with closing(writer):
            assert await send(socket, Command(action="stop", key="k")) == "None k"


async def test_a_run_with_no_engine_is_an_error_that_points_to_its_status(socket):
    async with listen(socket, echo):
        pass
    for place in (None, socket, socket.with_name("absent.sock")):
        with pytest.raises(PatError, match="pat status RUN") as caught:
            await send(place, Command(action="stop"))
        assert caught.value.exit_status == 1


async def test_an_engine_that_hangs_up_has_not_accepted_the_command(socket):
    with (
        closing(await asyncio.start_unix_server(lambda _, writer: writer.close(), socket)),
        pytest.raises(PatError, match="did not answer"),
    ):
        await send(socket, Command(action="stop"))
