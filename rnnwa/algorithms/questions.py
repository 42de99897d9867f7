"""The options of `rnnwa consistency`, checked before any work is done, and the work that they ask for."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

from rnnwa.algorithms.consistency import Consistency, Tolerance, consistency, read_tolerance
from rnnwa.algorithms.decoders import Decoder
from rnnwa.budget import Budget
from rnnwa.check.claims import working_digits
from rnnwa.errors import InputError
from rnnwa.files import PathLike
from rnnwa.formats.certificates import write_certificate
from rnnwa.model import LanguageModel
from rnnwa.saving import check_writable

if TYPE_CHECKING:
    from rnnwa.algorithms.lengths_result import Lengths


@dataclass(frozen=True)
class Question:
    tolerance: Fraction | None
    digits: int
    decoder: Decoder | None
    certificate: PathLike | None
    """The file that the certificate goes to."""

    @staticmethod
    def of(
        tolerance: Tolerance, digits: int, decoder: str | None, certificate: PathLike | None
    ) -> "Question":
        allowed = read_tolerance(tolerance)
        if certificate is not None and decoder is not None:
            raise InputError("a verdict under a decoder has no certificate; ask for one or the other")
        if certificate is not None:
            check_writable(certificate)
        rule = None if decoder is None else Decoder.parse(decoder)
        return Question(allowed, working_digits(digits, allowed), rule, certificate)

    def answer(self, model: LanguageModel, budget: Budget) -> Consistency:
        if self.decoder is not None:
            from rnnwa.algorithms.decoding.consistency import decoded_consistency

            return decoded_consistency(model, self.decoder, budget, self.digits, self.tolerance)
        return consistency(model, budget, self.digits, self.tolerance)

    def write_certificate(self, model: LanguageModel, result: Consistency) -> None:
        """Write the result's certificate, if it has one and a file was named."""
        if self.certificate is not None:
            write_certificate(self.certificate, model.written, result, self.digits, self.tolerance)

    def lengths(self, model: LanguageModel, result: Consistency, budget: Budget) -> "Lengths":
        from rnnwa.algorithms.lengths import lengths

        return lengths(model, budget, result, self.decoder)
