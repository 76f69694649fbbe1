"""Everything that happened, as JSON Lines."""

import json
from collections.abc import Iterable
from typing import TextIO

from pat_tui.store.folder import RunFolder
from pat_tui.store.queries.records import read_records


def write_lines(runs: Iterable[RunFolder], file: TextIO) -> None:
    for run in runs:
        for record in read_records(run):
            line = {"type": record.kind, "run": run.path.name, "at": record.at, **record.fields}
            file.write(json.dumps(line) + "\n")
