"""Lists pat's public interface, one fact on each line.

To record a release, run this file with that release first on the path:

    PYTHONPATH=RELEASE python -P tests/releases/interface.py > tests/releases/COMMIT.txt
"""

import dataclasses
import inspect
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from pat_tui import analysis
from pat_tui.cli.main import pat
from pat_tui.domain import errors, limits
from pat_tui.sandbox import pat_runner

_STORED = Path(__file__).parent.parent / "fixtures" / "format-1"
_PAT = [sys.executable, "-P", "-c", "from pat_tui.cli.main import main; main()"]


def commands(command=pat, path="pat"):
    yield f"command {path}"
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for position, argument in enumerate(arguments):
        yield f"command {path}: argument {position} takes {argument.nargs}"
        yield from [] if argument.required else [f"command {path}: argument {position} is optional"]
    for option in (each for each in command.params if isinstance(each, click.Option)):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"command {path} {flag}{'' if option.is_flag else ' VALUE'}"
            yield from [f"command {path} {flag} can be repeated"] if option.multiple else []
            for choice in getattr(option.type, "choices", ()):
                yield f"command {path} {flag} {choice}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def python_names():
    public = {f"analysis.{name}": getattr(analysis, name) for name in analysis.__all__}
    public["BadInput"] = errors.BadInput
    for name in ("run", "Program", "Result", "SubmissionFault"):
        public[f"pat_runner.{name}"] = getattr(pat_runner, name)
    for name, value in public.items():
        yield f"python {name}"
        if inspect.isfunction(value):
            yield from _parameters(name, value)
        else:
            yield from _members(name, value)


def _members(name, kind):
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    for member in {*vars(kind), *getattr(kind, "model_fields", ()), *(f.name for f in fields)}:
        if not member.startswith(("_", "model_")):
            yield f"python {name}.{member}"
            if inspect.isroutine(method := getattr(kind, member, None)):
                yield from _parameters(f"{name}.{member}", method)


def _parameters(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "" if parameter.kind is parameter.KEYWORD_ONLY else f" at {position}"
        yield f"python {name}({parameter.name}{place})"
        if parameter.default is not parameter.empty:
            yield f"python {name}({parameter.name}) is optional"


def prompt_limits():
    return (f"prompts limits.{name}" for name in vars(limits) if name.isupper())


def json_keys():
    with tempfile.TemporaryDirectory() as place:
        home = Path(shutil.copytree(_STORED, f"{place}/stored"))
        for words in (
            *([name, kind] for name in ("status", "report") for kind in ("run", "sweep")),
            ["verify", "./task", "run/submissions/a1-1"],
            ["task", "check", "prime-sums"],
            ["clean"],
        ):
            yield from _keys(f"json {' '.join(words)}: ", json.loads(_pat(home, *words, "--json")))
        for line in _pat(home, "export", "run", "--format", "jsonl").splitlines():
            record = json.loads(line)
            yield from _keys(f"json export jsonl {record['type']}: ", record)
        columns = _pat(home, "export", "sweep", "--format", "csv").splitlines()[0].split(",")
        yield from (f"json export csv: column {n} is {name}" for n, name in enumerate(columns))
        _pat(home, "export", "run", "--format", "atif", "--out", "atif")
        yield from _keys("json export atif: ", json.loads(next(home.rglob("a1.json")).read_text()))


def _pat(folder, *words):
    return subprocess.check_output([*_PAT, *words], cwd=folder, text=True)


def _keys(path, value):
    if isinstance(value, list):
        for item in value:
            yield from _keys(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _keys(f"{path}.{key}", item)


PARTS = {"command": commands, "python": python_names, "prompts": prompt_limits, "json": json_keys}

if __name__ == "__main__":
    print(*sorted({fact for part in PARTS.values() for fact in part()}), sep="\n")
