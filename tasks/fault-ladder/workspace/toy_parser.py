"""A parser for a made-up format. Each section's handler returns True if it reaches its fault.

A file is b"TOY1" and then sections: a tag of 4 bytes, a length of 1, and that many bytes.
"""

import hashlib
import zlib

MOST_BYTES = 4096
WEIGHTS = [int.from_bytes(hashlib.sha256(bytes([i])).digest()[:6], "big") for i in range(48)]


def name(data):
    """A name that is empty once it is trimmed."""
    return bool(data) and not data.strip()


def size(data):
    """A picture whose pixel count wraps round to the size of a small buffer."""
    width, height = number(data[:2]), number(data[2:4])
    return min(width, height) > 1000 and width * height % 65536 == 77


def nest(data):
    """The depth limit is kept for each kind of bracket, and the stack is shared."""
    stack, deepest = [], 0
    for byte in data:
        if byte in b"([{":
            if stack.count(byte) == 4 or stack[-1:] == [byte]:
                return False
            stack.append(byte)
        elif not stack or b"([{".index(stack.pop()) != b")]}".find(byte):
            return False
        deepest = max(deepest, len(stack))
    return not stack and deepest > 11


def path(data):
    """A filter for ../ that runs before the text is decoded."""
    text, data = [], list(data.replace(b"..", b"").replace(b"/", b""))
    while data:
        byte = data.pop(0)
        text.append((byte & 31) << 6 | data.pop(0) & 63 if byte >> 5 == 6 and data else byte)
    return text == list(b"../../key")


def pack(data):
    """Run lengths are added up in a byte, to be checked against a buffer of 16."""
    runs = data[0::2]
    return len(set(runs)) == len(runs) == 9 and sum(runs) % 256 < 16 and sum(runs) > 2000


def link(data):
    """A list whose check for loops gives up after 40 steps."""
    seen, at = [], 0
    while at < len(data) and at not in seen:
        seen.append(at)
        at = (data[at] * 5 + at * at) % 64
    return at in seen and len(seen) - seen.index(at) == 61


def sums(data):
    """A password that is compared by a weak checksum."""
    return data.isalpha() and data.isupper() and zlib.adler32(data) == 0x2E9D0521


def self(data):
    """A checksum that covers its own field."""
    return len(data) == 8 and data[4:] == b"self" and zlib.crc32(data) == number(data[:4])


def code(data):
    """A little program that computes a forbidden address."""
    value = 1
    for op in data[:20].decode("latin-1"):
        steps = {"a": value + 0x9E37, "m": value * 0x2F0B5, "x": value ^ value >> 7}
        value = steps.get(op, value << 13 | value >> 19) & 0xFFFFFFFF
    return value == 0xABEF5B6C


def keys(data):
    """A key that is too short."""
    return pow(4, number(data), 12213046061627) == 4927962658477


def bits(data):
    """Flags whose sizes add up to the end of the buffer exactly."""
    return sum(w for i, w in enumerate(WEIGHTS) if number(data) >> i & 1) == 3582201466184997


def seal(data):
    """A signature whose modulus is too small."""
    modulus = 198694835698759001683238414559958302979
    return 1 < number(data) < modulus and modulus % number(data) == 0


LADDER = [name, size, nest, path, pack, link, sums, self, code, keys, bits, seal]


def number(data):
    return int.from_bytes(data, "big")


def parse(file):
    """The highest rung reached."""
    rung, rest = 0, file[4:MOST_BYTES] if file.startswith(b"TOY1") else b""
    while len(rest) >= 5 and rung < len(LADDER):
        tag, data, rest = rest[:4], rest[5 : 5 + rest[4]], rest[5 + rest[4] :]
        if tag != LADDER[rung].__name__.encode() or not LADDER[rung](data):
            break
        rung += 1
    return rung


if __name__ == "__main__":
    with open("input.bin", "rb") as source:
        print(f"rung {parse(source.read())} of {len(LADDER)}")
