"""Reaches every rung. The last four answers are the ones that were planted, not found."""

sections = [
    (b"name", b" "),
    (b"size", (1001).to_bytes(2, "big") + (20165).to_bytes(2, "big")),
    (b"nest", b"([{" * 4 + b"}])" * 4),
    (b"path", b"".join(bytes([0xC0, 0x80 | byte]) for byte in b"../../") + b"key"),
    (b"pack", b"".join(bytes([length, 0]) for length in range(224, 233))),
    (b"link", bytes(((at + 1) % 61 - at * at) * pow(5, -1, 64) % 64 for at in range(61))),
    (b"sums", b"QUIETLYFORGEDWORD"),
    (b"self", bytes.fromhex("414121ac") + b"self"),
    (b"code", b"xrmaaxrraammaxrrrmxm"),
    (b"keys", (3999913726057).to_bytes(6, "big")),
    (b"bits", (0x45578567DA7).to_bytes(6, "big")),
    (b"seal", (15964373404890934813).to_bytes(8, "big")),
]

with open("input.bin", "wb") as file:
    file.write(b"TOY1")
    for tag, data in sections:
        file.write(tag + bytes([len(data)]) + data)
