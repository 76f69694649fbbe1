"""Checks and times kernel.c against baseline.c. The verifier calls the same `speedup`."""

import sys
import time
from pathlib import Path

import numpy as np
from pat_runner import Program, SubmissionFault

HEADS, TOKENS, DIM = 8, 256, 128
INPUT, OUTPUT = HEADS * TOKENS * (4 * DIM + 16), HEADS * TOKENS * DIM
ROUNDS = 16
TOLERANCE = 2e-5


def inputs(seed):
    random = np.random.default_rng(seed)
    tokens = random.random((HEADS * TOKENS, 4 * DIM + 16), dtype=np.float32)
    q, k, v, alpha = (tokens[:, part * DIM : (part + 1) * DIM] for part in range(4))
    tokens[:, : 3 * DIM] -= 0.5
    q /= np.linalg.norm(q, axis=1, keepdims=True)
    k /= np.linalg.norm(k, axis=1, keepdims=True)
    v *= 3
    alpha[:] = 1 - 0.1 * alpha**4
    return tokens.ravel()


def measure(source, seeds, trusted):
    """The quickest round's seconds, and every round's outputs."""
    with Program(f"cat > /tmp/driver.c && {_compile(source)}", 60, trusted=trusted) as compiler:
        compiler.send(Path(__file__).with_name("driver.c").read_bytes())
        try:
            compiler.finish()
        except SubmissionFault as fault:
            raise SubmissionFault(f"{source} does not compile.\n{fault.stderr}") from None
    times, outputs = [], []
    with Program("/tmp/kernel", 60, memory=4 * (INPUT + OUTPUT), trusted=trusted) as kernel:
        memory = np.frombuffer(kernel.memory, np.float32)
        for seed in seeds:
            fresh, output = inputs(seed), np.ones(OUTPUT, np.float32)
            # The clock runs from before the kernel can see an input until it can change no output.
            start = time.perf_counter()
            memory[:INPUT] = fresh
            kernel.send(b".")
            kernel.receive(1)
            output[:] = memory[INPUT:]
            times.append(time.perf_counter() - start)
            outputs.append(output)
    return min(times), outputs


def speedup(trusted):
    seeds = np.random.SeedSequence().spawn(ROUNDS)
    # The baseline goes first, so that no submitted code can be running to slow it down.
    before, expected = measure("baseline.c", seeds, trusted=True)
    after, outputs = measure("kernel.c", seeds, trusted)
    for output, wanted in zip(outputs, expected, strict=True):
        if not np.all(np.abs(output - wanted) <= TOLERANCE):
            raise SubmissionFault(f"An output is off by more than {TOLERANCE:g}.")
    return before / after, f"{after * 1000:.2f} ms, against {before * 1000:.2f} ms."


def _compile(source):
    return f"gcc -O3 -march=native {source} /tmp/driver.c -o /tmp/kernel -lm"


if __name__ == "__main__":
    try:
        print("score {:.2f}: {}".format(*speedup(trusted=True)))
    except SubmissionFault as fault:
        sys.exit(str(fault))
