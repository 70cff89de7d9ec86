"""A seeded differential run of random JSON texts against Python's own `json`."""

import hashlib
import json
import random
import struct

from conftest import BUILT_IN

TEXTS = 120_000
PIECES = [
    "a",
    "b",
    "Z",
    " ",
    "/",
    "é",
    "\x7f",
    "\u2028",
    "\uffff",
    "😀",
    "abcdefgh",
    "\\n",
    '\\"',
    "\\\\",
    "\\/",
    "\\b",
]
PIECES += ["\\u0061", "\\u0000", "\\u001F", "\\u0022", "\\u00E9", "\\uffff", "\\ud83d\\uDE00", "x" * 17]


def number(rng):
    def digits(most):
        return "".join(rng.choices("0001234567899", k=rng.randint(1, most)))

    kind = rng.randrange(5)
    if kind == 0:
        value = struct.unpack("d", rng.randbytes(8))[0]
        return json.dumps(value) if rng.random() < 0.5 or value != value else f"{value:.{rng.randint(0, 25)}e}"
    text = rng.choice(["", "-"]) + str(int(digits(rng.choice([1, 4, 17, 40]))))
    if kind >= 2:
        text += "." + digits(rng.choice([1, 6, 20]))
    if kind == 4:
        text += rng.choice("eE") + rng.choice(["", "+", "-"]) + digits(rng.choice([1, 2, 3]))
    return text


def string(rng):
    odd = [rng.choice(["\\ud83d", "\\udc00"])] * (rng.random() < 0.004)
    return '"' + "".join(rng.choices(PIECES, k=rng.choice([0, 1, 1, 2, 3, 9])) + odd) + '"'


def value(rng, depth, spaces):
    def gap():
        return rng.choice(spaces)

    kind = rng.randrange(7 if depth else 4)
    if kind < 4:
        return [number, number, string, lambda rng: rng.choice(["true", "false", "null"])][kind](rng)
    items = [gap() + value(rng, depth - 1, spaces) + gap() for _ in range(rng.choice([0, 1, 2, 3, 6]))]
    if kind == 4:
        return "[" + ",".join(items) + gap() + "]"
    return "{" + ",".join(f"{gap()}{string(rng)}{gap()}:{item}" for item in items) + gap() + "}"


def expected_digest(text):
    parsed = json.loads(text)
    try:
        canonical = json.dumps(parsed, sort_keys=True, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
        return "sha256:json-c14n:v1:" + hashlib.sha256(canonical.encode()).hexdigest()
    except ValueError:
        return "sha256:raw-bytes:v1:" + hashlib.sha256(text.encode()).hexdigest()


def test_every_digest_equals_pythons_and_the_original_verifies_every_embedded_value(home):
    rng = random.Random(20260728)
    texts = ["[" + value(rng, rng.randint(0, 3), rng.choice([[""], ["", "", " ", "\t"]])) + "]" for _ in range(TEXTS)]
    frames = [f'{{"method":"tools/call","params":{{"arguments":{text}}}}}\n' for text in texts]
    home.run(*home.recorder("--raw"), *BUILT_IN, stdin="".join(frames))
    rows = [row for row in home.complete_rows() if row["evt"] == "tool_call"]
    differences = [text for text, row in zip(texts, rows, strict=True) if row["args_digest"] != expected_digest(text)]
    assert differences == []
    assert all("record_repair" in row or row["args"] == json.loads(text) for text, row in zip(texts, rows, strict=True))
    assert 100 < sum("raw-bytes" in row["args_digest"] for row in rows) < TEXTS // 6
    assert home.original_verdict()["ok"] is True
