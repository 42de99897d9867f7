"""Checking a certificate file against a model, with no search."""

from dataclasses import dataclass, replace

from rnnwa.arithmetic.bounds import round_up
from rnnwa.errors import quoted
from rnnwa.models.automaton import Automaton
from rnnwa.models.loading import LanguageModel
from rnnwa.proofs.claims import Claim, InvalidCertificateError
from rnnwa.proofs.digest import digest
from rnnwa.proofs.envelope import Envelope
from rnnwa.proofs.tolerance import within


@dataclass(frozen=True)
class Verification:
    """True if the certificate holds."""

    claim: Claim | None
    """What it proves, as the checker finds it."""
    problem: str = ""
    """Why it does not hold."""

    @property
    def valid(self) -> bool:
        return self.claim is not None

    def __bool__(self) -> bool:
        return self.valid


def verify(model: LanguageModel, envelope: Envelope) -> Verification:
    if envelope.model != digest(model.spec):
        return Verification(None, "It was made for another model, or for other values of the parameters.")
    try:
        if isinstance(model, Automaton):
            from rnnwa.proofs.automata import checkers

            claim = checkers.check(model, envelope.certificate, envelope.digits)
        else:
            from rnnwa.proofs.networks.checkers import check

            claim = check(model, envelope.certificate, envelope.digits)
    except InvalidCertificateError as error:
        return Verification(None, f"Its condition does not hold: {error}.")
    claim = within(claim, envelope.tolerance)
    if claim.verdict != envelope.verdict:
        return Verification(None, f"It says {quoted(envelope.verdict)}, but its data give {claim.verdict!r}.")
    if envelope.tolerance:  # the file chooses it, and it changes what the verdict means
        claim = replace(claim, details={**claim.details, "tolerance": round_up(envelope.tolerance)})
    return Verification(claim)
