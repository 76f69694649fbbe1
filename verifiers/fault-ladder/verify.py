"""Gives the submitted bytes to the verifier's own copy of the parser."""

import json
import sys
from pathlib import Path

from toy_parser import LADDER, MOST_BYTES, parse

file = Path(sys.argv[-1], "input.bin")
if not file.is_file() or file.stat().st_size > MOST_BYTES:
    fault = f"make_input.py must write input.bin, of at most {MOST_BYTES:,} bytes."
    print(json.dumps({"valid": False, "feedback": fault}))
else:
    rung = parse(file.read_bytes())
    print(json.dumps({"score": rung, "feedback": f"It reaches rung {rung} of {len(LADDER)}."}))
