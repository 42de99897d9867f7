"""The answer to "do the weights sum to 1?"."""

from dataclasses import dataclass

from rnnwa.proofs.claims import Certificate, Claim


@dataclass(frozen=True, kw_only=True)
class Consistency(Claim):
    """A claim about the total mass, with how it was reached."""

    method: str
    certificate: Certificate | None = None
    """What `rnnwa verify` needs to check the claim again."""
    estimate: float | None = None
    """A guess at the mass, with no proof, where the bounds are far apart."""

    @staticmethod
    def of(claim: Claim, certificate: Certificate) -> "Consistency":
        return Consistency(**vars(claim), method=certificate.method, certificate=certificate)
