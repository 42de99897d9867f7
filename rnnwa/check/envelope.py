"""The certificate file: one JSON object that ties a checker's data to a model and a verdict."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from rnnwa.check.claims import Certificate
from rnnwa.check.tolerance import working_digits
from rnnwa.errors import InputError, Location
from rnnwa.files import PathLike, display_name, read_text
from rnnwa.numeric.numbers import exact_text
from rnnwa.saving import write_atomically
from rnnwa.spec.expressions import parse_fraction

KIND = "rnnwa-certificate"
FORMAT = 1
_TYPES = {"format": int, "model": str, "verdict": str, "digits": int, "method": str, "data": dict}


@dataclass(frozen=True)
class Envelope:
    model: str
    """The model's digest."""
    verdict: str
    digits: int
    tolerance: Fraction | None
    certificate: Certificate

    def write(self, path: PathLike) -> None:
        document = {
            "kind": KIND,
            "format": FORMAT,
            "model": self.model,
            "verdict": self.verdict,
            "digits": self.digits,
            "tolerance": exact_text(self.tolerance) if self.tolerance else None,
            "method": self.certificate.method,
            "data": dict(self.certificate.data),
        }
        write_atomically(path, json.dumps(document, allow_nan=False) + "\n")

    @staticmethod
    def read(path: PathLike) -> "Envelope":
        text, name = read_text(path), display_name(path)
        try:
            return _envelope(json.loads(text))
        except json.JSONDecodeError as error:
            message = (
                f"this is not JSON ({error.msg}); `rnnwa consistency --certificate` writes a certificate"
            )
            raise InputError(message, Location(name, error.lineno)) from None
        except InputError as error:
            raise error.at(Location(name)) from None
        except (RecursionError, ValueError):
            raise InputError(
                "this JSON is nested too deeply or has too long a number", Location(name)
            ) from None


def _envelope(document: Any) -> Envelope:
    if not isinstance(document, Mapping) or document.get("kind") != KIND:
        raise InputError("this is not a certificate; `rnnwa consistency --certificate` writes one")
    if type(document.get("format")) is int and document["format"] != FORMAT:
        raise InputError(f"this rnnwa reads certificates of format {FORMAT}, and not {document['format']}")
    for key, kind in _TYPES.items():
        if type(document.get(key)) is not kind:
            raise InputError(f"the certificate's `{key}` is missing or of the wrong type; write it anew")
    tolerance = None if document.get("tolerance") is None else parse_fraction(str(document["tolerance"]))
    digits, certificate = (
        working_digits(document["digits"], tolerance),
        Certificate(document["method"], document["data"]),
    )
    return Envelope(document["model"], document["verdict"], digits, tolerance, certificate)
