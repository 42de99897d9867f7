"""The total mass of a model: whether it is 1, its certificate, and how it is spread over the lengths."""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

import rnnwa
from rnnwa.api.boundary import Timeout, spec_of, stopped_before, within
from rnnwa.budget import DEFAULT_SECONDS, Budget, OutOfTimeError
from rnnwa.errors import InputError, checking_options, naming_options
from rnnwa.files import FOREIGN, PathLike
from rnnwa.model import LanguageModel
from rnnwa.numeric.numbers import Number
from rnnwa.numeric.rounding import DEFAULT_DIGITS
from rnnwa.saving import check_replaceable, check_writable

if TYPE_CHECKING:
    from rnnwa.algorithms.decoders import Decoder


class MassReport(NamedTuple):
    consistency: rnnwa.Consistency
    out_of_time: bool
    """Whether the time limit cut the work short."""
    lengths: rnnwa.Lengths | None = None
    note: str = ""
    """Why there is no mass by length, if the model has none."""


def consistency(
    model: rnnwa.Model,
    *,
    tolerance: Number | None = None,
    digits: int = DEFAULT_DIGITS,
    decoder: str | None = None,
    temperature: Number | None = None,
    timeout: Timeout = DEFAULT_SECONDS,
    certificate: PathLike | None = None,
) -> rnnwa.Consistency:
    """Prove whether the weights of all strings sum to 1, or to within `tolerance` of 1.

    `decoder` is `"greedy"`, `"top-k:K"` or `"nucleus:P"`, and asks whether decoded runs end, as
    `temperature` does. If a proof is found, it is written to the file `certificate`; otherwise
    `result.certificate` is None.
    """
    return mass_report(
        model,
        tolerance=tolerance,
        digits=digits,
        decoder=decoder,
        temperature=temperature,
        lengths=False,
        timeout=timeout,
        certificate=certificate,
    ).consistency


def mass_by_length(
    model: rnnwa.Model,
    *,
    decoder: str | None = None,
    temperature: Number | None = None,
    timeout: Timeout = DEFAULT_SECONDS,
) -> rnnwa.Lengths:
    """The total weight of the strings of each length, and the expected length, with proved bounds."""
    report = mass_report(model, decoder=decoder, temperature=temperature, timeout=timeout)
    if report.lengths is None:
        raise InputError(report.note) if report.note else stopped_before("any length was summed")
    return report.lengths


def mass_report(
    model: rnnwa.Model,
    *,
    tolerance: Number | None = None,
    digits: int = DEFAULT_DIGITS,
    decoder: str | None = None,
    temperature: Number | None = None,
    lengths: bool | None = True,
    timeout: Timeout = DEFAULT_SECONDS,
    certificate: PathLike | None = None,
) -> rnnwa.MassReport:
    """The results of `consistency` and `mass_by_length`, within one time limit.

    If `lengths` is None, only a network with bounded neurons gets them. Such a network is always
    consistent, so the question of interest is how soon it stops.
    """
    from rnnwa.algorithms.consistency import Consistency, consistency, read_tolerance, unproved_mass
    from rnnwa.algorithms.decoders import Decoder
    from rnnwa.check.claims import working_digits

    with checking_options():
        allowed, rule = read_tolerance(tolerance), Decoder.of(decoder, temperature)
        working = working_digits(digits, allowed)
    core = model.core
    if certificate is not None:
        _check_certificate_possible(model, rule, certificate)

    def prove(budget: Budget) -> MassReport:
        for_verdict = budget.share(1 / 2) if lengths else budget
        if core.basis == "floating-point":
            result = unproved_mass(core, rule, for_verdict, working)
        elif rule is None:
            result = consistency(core, for_verdict, working, allowed)
        else:
            from rnnwa.algorithms.decoding.consistency import decoded_consistency

            result = decoded_consistency(core, rule, for_verdict, working, allowed)
        if certificate is None and isinstance(timeout, rnnwa.SupervisedBudget):
            result = replace(result, certificate=None)  # a long one would be slow to send to the parent
        report = MassReport(result, for_verdict.spent)
        wanted = result.method == "bounded" if lengths is None else lengths
        return _with_lengths(report, core, rule, budget) if wanted else report

    is_probability = rule is not None or core.may_leak
    lower = None if core.signed and not is_probability else Decimal(0)
    unknown = Consistency.out_of_time(lower, Decimal(1) if is_probability else None)
    report = within(timeout, prove, MassReport(unknown, out_of_time=True))
    result = report.consistency
    if core.basis == "floating-point":
        result = replace(result, details={**result.details, "basis": core.basis})
    if certificate is not None:
        from rnnwa.formats.certificates import write_certificate

        write_certificate(certificate, spec_of(model), result, working, allowed)
    return report._replace(consistency=replace(result, reason=naming_options(result.reason)))


def _check_certificate_possible(model: rnnwa.Model, decoder: Decoder | None, path: PathLike) -> None:
    """Refuse before the work if there can be no certificate, or if it could not be written."""
    if decoder is not None:
        raise InputError(
            "a verdict under a decoder or a temperature has no certificate; ask for one or the other"
        )
    if model.core.basis == "floating-point":
        raise InputError("nothing is proved of a model's floating-point outputs, so it has no certificate")
    spec_of(model)
    check_writable(path)
    check_replaceable(path, FOREIGN)


def _with_lengths(
    report: MassReport, model: LanguageModel, decoder: Decoder | None, budget: Budget
) -> MassReport:
    from rnnwa.algorithms.lengths import lengths
    from rnnwa.numeric.balls import DivergenceError

    budget.publish(report._replace(out_of_time=True))
    budget.report("by length")
    try:
        return report._replace(lengths=lengths(model, budget, report.consistency, decoder))
    except OutOfTimeError:
        return report._replace(out_of_time=True)
    except DivergenceError:
        return report._replace(
            note="There is no mass by length, as epsilon cycles leave single strings with no weight."
        )


def verify(
    model: rnnwa.Model,
    certificate: PathLike | rnnwa.StoredCertificate,
    *,
    tolerance: Number | None = None,
    digits: int | None = None,
    timeout: Timeout = DEFAULT_SECONDS,
) -> rnnwa.Verification:
    """Check a saved proof of a consistency verdict. The result is true if it holds for this model.

    `certificate` is a file, or what `read_certificate` gives. One that rests on a tolerance holds only if
    `tolerance` is at least as large. If time runs out, the result's `valid` is None.
    """
    from rnnwa.algorithms.consistency import read_tolerance
    from rnnwa.check.verification import OUT_OF_TIME, verify

    spec, granted = spec_of(model), read_tolerance(tolerance)
    stored = (
        certificate
        if isinstance(certificate, rnnwa.StoredCertificate)
        else rnnwa.read_certificate(certificate)
    )
    outcome = within(timeout, lambda budget: verify(spec, stored, budget, granted, digits), OUT_OF_TIME)
    return replace(outcome, problem=naming_options(outcome.problem))
