"""The certificate file: one JSON object that ties a checker's data to a model and a verdict."""

import json
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from rnnwa.algorithms.consistency import Consistency
from rnnwa.check.claims import Certificate, working_digits
from rnnwa.check.digest import digest
from rnnwa.check.verification import StoredCertificate
from rnnwa.errors import InputError, Location
from rnnwa.files import PathLike, display_name, read_text
from rnnwa.numeric.numbers import exact_text
from rnnwa.saving import write_atomically
from rnnwa.spec.expressions import parse_fraction
from rnnwa.spec.records import Spec

KIND = "rnnwa-certificate"
FORMAT = 1
_TYPES = {"format": int, "model": str, "verdict": str, "digits": int, "method": str, "data": dict}


def write_certificate(
    path: PathLike, spec: Spec | None, result: Consistency, digits: int, tolerance: Fraction | None
) -> None:
    """Write the result's certificate, if it has one. `spec` is the record as it was written."""
    if result.certificate is None:
        return
    document = {
        "kind": KIND,
        "format": FORMAT,
        "model": digest(spec),
        "verdict": result.verdict,
        "digits": working_digits(digits, tolerance),
        "tolerance": exact_text(tolerance) if tolerance else None,
        "method": result.certificate.method,
        "data": dict(result.certificate.data),
    }
    write_atomically(path, json.dumps(document, allow_nan=False) + "\n")


def read_certificate(path: PathLike) -> StoredCertificate:
    text, name = read_text(path), display_name(path)
    try:
        return _stored(json.loads(text))
    except json.JSONDecodeError as error:
        message = f"this is not JSON ({error.msg}); `rnnwa consistency --certificate` writes a certificate"
        raise InputError(message, Location(name, error.lineno)) from None
    except InputError as error:
        raise error.at(Location(name)) from None
    except (RecursionError, ValueError):
        raise InputError("this JSON is nested too deeply or has too long a number", Location(name)) from None


def _stored(document: Any) -> StoredCertificate:
    if not isinstance(document, Mapping) or document.get("kind") != KIND:
        raise InputError("this is not a certificate; `rnnwa consistency --certificate` writes one")
    if type(document.get("format")) is int and document["format"] != FORMAT:
        raise InputError(f"this rnnwa reads certificates of format {FORMAT}, and not {document['format']}")
    for key, kind in _TYPES.items():
        if type(document.get(key)) is not kind:
            raise InputError(f"the certificate's `{key}` is missing or of the wrong type; write it anew")
    tolerance = None if document.get("tolerance") is None else parse_fraction(str(document["tolerance"]))
    digits = working_digits(document["digits"], tolerance)
    certificate = Certificate(document["method"], document["data"])
    return StoredCertificate(document["model"], document["verdict"], digits, tolerance, certificate)
