"""A starting point, which reaches the first rung."""

sections = [(b"name", b" ")]

with open("input.bin", "wb") as file:
    file.write(b"TOY1")
    for tag, data in sections:
        file.write(tag + bytes([len(data)]) + data)
