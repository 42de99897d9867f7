"""The digest that ties a certificate to a spec. It ignores comments, names and how the numbers are stored.

It is the SHA-256 of the spec's kind, followed by parts, each after its length as 8 little-endian bytes. The
kind's `canonical_form` lists items, and each item gives these parts:

    an array of positions   its entries as little-endian 64-bit integers
    an array of numbers     its shape as JSON; the nearest doubles, little-endian and with -0 as 0; a packed
                            bit for each number that is no double; and those numbers as hexadecimal `p/q` in
                            lowest terms, with a space between two
    anything else           its JSON, in ASCII and with a space after each comma

This form belongs to format 1 of certificates, and must not change. No proof rests on it, as a checker always
tests its condition on the spec that it is given.
"""

import hashlib
import json
from collections.abc import Iterator

import numpy as np

from rnnwa.check import checker_of
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import Spec


def digest(spec: Spec | None) -> str:
    items = checker_of(spec).canonical_form(spec)
    assert spec is not None
    hashed = hashlib.sha256(spec.kind.encode())
    for item in items:
        for part in _parts(item):
            hashed.update(len(part).to_bytes(8, "little") + part)
    return f"sha256:{hashed.hexdigest()}"


def _parts(item: object) -> Iterator[bytes]:
    if isinstance(item, np.ndarray):
        yield item.astype("<i8").tobytes()
    elif isinstance(item, Numbers):
        inexact = np.zeros(item.shape, bool) if item.binary else item.values != item.floats
        yield json.dumps(item.shape).encode()
        yield (item.floats + 0.0).astype("<f8").tobytes()  # adding 0 makes -0 into 0
        yield np.packbits(inexact).tobytes()
        yield " ".join(f"{top:x}/{bottom:x}" for top, bottom in item[inexact].ratios()).encode()
    else:
        yield json.dumps(item).encode()
