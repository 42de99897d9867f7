"""Certificates, and the claims about a model's total mass that checking one gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from rnnwa import limits

Verdict = Literal["consistent", "inconsistent", "divergent", "unknown"]


class InvalidCertificateError(Exception):
    """A certificate that is malformed, or whose condition could not be shown to hold."""


_OBJECT_BITS = 512
"""About what one number takes besides its digits."""


def require_room(numbers: int, bits: int) -> None:
    """Refuse a check that would hold so many numbers of so many bits, if that is past the limit."""
    if numbers * (bits + _OBJECT_BITS) > limits.CHECKED_BITS:
        raise InvalidCertificateError(
            f"checking it would hold more numbers than the limit of {limits.CHECKED_BITS:,} bits"
        )


@dataclass(frozen=True)
class Certificate:
    method: str
    """The name of the checker."""
    data: Mapping[str, Any]
    """What the checker needs, as JSON values."""


@dataclass(frozen=True)
class Claim:
    """What is proved of the sum of all weights."""

    verdict: Verdict
    lower: Decimal | None
    """Rounded outward, like `upper`. None where there is no finite bound."""
    upper: Decimal | None
    exact: str | None = None
    """The mass as a fraction or a closed form."""
    reason: str = ""
    """Why the verdict holds, or what was tried, in a sentence or two."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further findings by name, such as the prefix after which mass escapes."""
