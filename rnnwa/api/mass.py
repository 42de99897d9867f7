"""Consistency and its certificates in the Python API."""

from decimal import Decimal
from fractions import Fraction

from rnnwa.api.model import Model
from rnnwa.arithmetic.bounds import DEFAULT_DIGITS
from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.files import PathLike
from rnnwa.mass import consistency as mass
from rnnwa.mass.result import Consistency
from rnnwa.proofs import verification
from rnnwa.proofs.envelope import Envelope
from rnnwa.proofs.verification import Verification
from rnnwa.spec.expressions import parse_fraction


def consistency(
    model: Model,
    *,
    tolerance: str | float | Decimal | Fraction | None = None,
    digits: int = DEFAULT_DIGITS,
    timeout: float | None = DEFAULT_SECONDS,
    certificate: PathLike | None = None,
) -> Consistency:
    """Prove whether the weights of all strings sum to 1, or to within `tolerance` of 1.

    The proof is written to the file `certificate` if the result has one, which `result.certificate` tells.
    """
    allowed = None if tolerance is None else parse_fraction(tolerance)
    result = mass.consistency(model.core, Budget(timeout), digits, allowed)
    if certificate is not None:
        mass.write_certificate(certificate, model.core, result, digits, allowed)
    return result


def verify(model: Model, certificate: PathLike) -> Verification:
    """Check a certificate file again, without searching. The result is true if it holds for this model."""
    return verification.verify(model.core, Envelope.read(certificate))
