"""Consistency and its certificates in the Python API."""

from rnnwa.algorithms.consistency import Consistency, Tolerance, read_tolerance
from rnnwa.algorithms.questions import Question
from rnnwa.api.model import Model
from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.check import verification
from rnnwa.check.verification import Verification
from rnnwa.files import PathLike
from rnnwa.formats.certificates import read_certificate
from rnnwa.numeric.rounding import DEFAULT_DIGITS


def consistency(
    model: Model,
    *,
    tolerance: Tolerance = None,
    digits: int = DEFAULT_DIGITS,
    decoder: str | None = None,
    timeout: float | None = DEFAULT_SECONDS,
    certificate: PathLike | None = None,
) -> Consistency:
    """Prove whether the weights of all strings sum to 1, or to within `tolerance` of 1.

    `decoder` is `"greedy"`, `"top-k:K"` or `"nucleus:P"`, and asks whether decoded runs end. The proof is
    written to the file `certificate` if there is one, which `result.certificate` tells.
    """
    question = Question.of(tolerance, digits, decoder, certificate)
    result = question.answer(model.core, Budget(timeout))
    question.write_certificate(model.core, result)
    return result


def verify(
    model: Model,
    certificate: PathLike,
    *,
    tolerance: Tolerance = None,
    digits: int | None = None,
    timeout: float | None = DEFAULT_SECONDS,
) -> Verification:
    """Check a certificate file again, without searching. The result is true if it holds for this model.

    A certificate that rests on a tolerance holds only if `tolerance` is at least as large. If time runs
    out, the result's `valid` is None.
    """
    granted = read_tolerance(tolerance)
    return verification.verify(
        model.core.written, read_certificate(certificate), Budget(timeout), granted, digits
    )
