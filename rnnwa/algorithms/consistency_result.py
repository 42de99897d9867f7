"""The answer to "do the weights sum to 1?"."""

from dataclasses import dataclass

from rnnwa.check.claims import Certificate, Claim


@dataclass(frozen=True, kw_only=True)
class Consistency(Claim):
    """A claim about the total mass, with how it was reached."""

    method: str
    certificate: Certificate | None = None
    """What `rnnwa verify` needs to check the claim again."""
    estimate: float | None = None
    """An unbiased estimate of the mass from random runs, where the bounds are far apart."""
    standard_error: float | None = None
    samples: int | None = None
    """How many runs the estimate rests on."""

    def __bool__(self) -> bool:
        """Whether the model is consistent. An unknown verdict has no truth value."""
        if self.verdict == "unknown":
            raise TypeError("the verdict is unknown, so it is neither true nor false; look at `verdict`")
        return self.verdict == "consistent"

    @staticmethod
    def of(claim: Claim, certificate: Certificate) -> "Consistency":
        return Consistency(**vars(claim), method=certificate.method, certificate=certificate)
