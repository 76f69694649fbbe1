"""Sends the hidden inputs to the submission, and keeps the answers here."""

import json
from pathlib import Path

import pat_runner

cases = [json.loads(line) for line in Path("test.jsonl").read_text().splitlines()]
inputs = "".join(json.dumps(case["input"]) + "\n" for case in cases)

# If the program fails or is late, the submission is invalid.
output = pat_runner.run("python3 solution.py", inputs.encode(), timeout=60).stdout
guesses = [line.strip() for line in output.decode(errors="replace").splitlines()]

if len(guesses) != len(cases):
    verdict = {"valid": False, "feedback": "Print one guess for each line of input."}
else:
    right = sum(guesses[index] == str(case["answer"]) for index, case in enumerate(cases))
    verdict = {"score": right / len(cases), "feedback": f"{right} of {len(cases)} are right."}
print(json.dumps(verdict))
