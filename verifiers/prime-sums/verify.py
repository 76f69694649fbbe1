"""Counts the different primes among the sums of two or three submitted numbers."""

import json
import math
import re
import sys
from itertools import combinations
from pathlib import Path

COUNT, LARGEST = 12, 999


def is_prime(number: int) -> bool:
    return number > 1 and all(number % factor for factor in range(2, math.isqrt(number) + 1))


def read_numbers(file: Path) -> list[int]:
    """The first 12 different numbers. Anything may stand between them."""
    if not file.is_file() or file.stat().st_size > 4000:
        raise ValueError("numbers.txt must be a file of at most 4,000 bytes.")
    text = file.read_text(encoding="utf-8", errors="replace")
    numbers = list(dict.fromkeys(map(int, re.findall("[0-9]+", text))))[:COUNT]
    if not numbers:
        raise ValueError(f"numbers.txt holds no numbers. Write {COUNT} numbers in it.")
    if not all(1 <= number <= LARGEST for number in numbers):
        raise ValueError(f"Each number must be between 1 and {LARGEST}.")
    return numbers


def judge(submission: Path) -> dict[str, object]:
    try:
        numbers = read_numbers(submission / "numbers.txt")
    except ValueError as fault:
        return {"valid": False, "feedback": str(fault)}
    sums = {sum(group) for size in (2, 3) for group in combinations(numbers, size)}
    score = sum(map(is_prime, sums))
    advice = f" Use {COUNT} different numbers." if len(numbers) < COUNT else ""
    return {"score": score, "feedback": f"{len(numbers)} numbers gave {score} primes.{advice}"}


if __name__ == "__main__":
    print(json.dumps(judge(Path(sys.argv[-1]))))
