"""Fuzzing: damaged copies of a good file must be read, or refused with an error that says where."""

import random
import re
import warnings

from rnnwa.errors import InputError, InputWarning

PIECES = [
    *(bytes([sign]) for sign in b"\n\r\t \0\xff[]{}(),:-#&*!|>'\"\\/^$0"),
    *(
        text.encode()
        for text in ["-1", "1e999", "1e-999", "9" * 30, "inf", "-inf", "nan", "1/0", "0.5", "''"]
    ),
    *(
        text.encode()
        for text in ["²", "٣", "é", "\ufeff", "\u2028", "\xa0", "[]", "{}", "<s>", "</s>", "<eps>"]
    ),
]


def damaged(content, rng):
    """With a few words or lines dropped, repeated, swapped or replaced, or with its end cut off."""
    for _ in range(rng.choice([1, 1, 2, 4])):
        parts = rng.choice([content.splitlines(keepends=True), re.findall(rb"[\w.]+|.", content, re.DOTALL)])
        if not parts:
            break
        here = rng.randrange(len(parts))
        changes = [
            b"",
            parts[here] * 2,
            rng.choice(parts),
            rng.choice(PIECES),
            parts[here] + rng.choice(PIECES),
        ]
        parts[here] = rng.choice(changes)
        content = b"".join(parts[:here] if rng.random() < 0.05 else parts)
    return content


def fuzz(read, content, file, rounds=300, with_line=True, blamed=None):
    """Calls `read(file)` on each damaged copy. Errors must name that file, or else the `blamed` one."""
    rng, refused = random.Random(len(content)), 0
    for _ in range(rounds):
        file.write_bytes(copy := damaged(content, rng))
        try:
            with warnings.catch_warnings(action="ignore", category=InputWarning):
                read(file)
        except InputError as error:
            refused += 1
            assert error.location and error.location.file == str(blamed or file), (error, copy)
            assert error.location.line or not with_line, (error, copy)
        except Exception as error:
            error.add_note(repr(copy))
            raise
    assert 0 < refused < rounds
