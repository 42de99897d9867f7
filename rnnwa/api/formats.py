"""Models to and from other tools' files."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Literal

import rnnwa
from rnnwa.api.boundary import automaton_of, spec_of
from rnnwa.errors import InputError
from rnnwa.files import PathLike
from rnnwa.saving import write_atomically, write_together
from rnnwa.spec.expressions import parse_fraction
from rnnwa.spec.kinds import model_of


def import_att(
    path: PathLike,
    *,
    symbols: PathLike | None = None,
    acceptor: bool | None = None,
    project: Literal["input", "output"] | None = None,
    epsilon: str | None = None,
    failure: str | None = None,
    weights: Literal["neglog", "real"] = "neglog",
    labels: Literal["names", "numbers"] | None = None,
) -> rnnwa.Model:
    """Read OpenFst's text format. The arguments are the options of `rnnwa import att`."""
    from rnnwa.formats.att import AttOptions, read_att

    _check_choice("project", project, None, "input", "output")
    _check_choice("weights", weights, "neglog", "real")
    _check_choice("labels", labels, None, "names", "numbers")
    options = AttOptions(symbols, acceptor, project, epsilon, failure, weights, labels)
    return rnnwa.Model(model_of(read_att(path, options)))


def import_hfst(path: PathLike, *, project: Literal["input", "output"] | None = None) -> rnnwa.Model:
    """Read the text of HFST or foma. Flag diacritics are obeyed."""
    from rnnwa.formats.hfst import read_hfst

    _check_choice("project", project, None, "input", "output")
    return rnnwa.Model(model_of(read_hfst(path, project)))


def import_k2(
    path: PathLike, *, symbols: PathLike | None = None, project: Literal["input", "output"] | None = None
) -> rnnwa.Model:
    """Read k2's text, whose scores are log weights."""
    from rnnwa.formats.lattices import read_k2

    _check_choice("project", project, None, "input", "output")
    return rnnwa.Model(model_of(read_k2(path, symbols, project)))


def import_kaldi(
    path: PathLike, *, symbols: PathLike | None = None, acoustic_scale: float | str | Fraction = 1
) -> Iterator[rnnwa.Model]:
    """Read the lattices of a Kaldi text archive, one at a time. Each model is named by its key."""
    from rnnwa.formats.lattices import read_kaldi

    if (scale := parse_fraction(acoustic_scale)) < 0:
        raise InputError("--acoustic-scale must not be negative")
    return (rnnwa.Model(model_of(spec)) for spec in read_kaldi(path, symbols, scale))


def _check_choice(option: str, value: str | None, *choices: str | None) -> None:
    if value not in choices:
        raise InputError(f"`{option}` must be {' or '.join(map(repr, choices))}, but is {value!r}")


def import_arpa(path: PathLike) -> rnnwa.Model:
    """Read a back-off n-gram model, as an automaton with failure arcs."""
    from rnnwa.formats.arpa import read_arpa

    return rnnwa.Model(model_of(read_arpa(path)))


def import_pautomac(path: PathLike) -> rnnwa.Model:
    """Read a model of the PAutomaC competition."""
    from rnnwa.formats.pautomac import read_pautomac

    return rnnwa.Model(model_of(read_pautomac(path)))


def export_att(
    model: rnnwa.Model,
    path: PathLike,
    *,
    symbols: PathLike | None = None,
    weights: Literal["neglog", "real"] = "neglog",
) -> None:
    """Write an automaton in OpenFst's text format, and its symbol table to the file `symbols`."""
    from rnnwa.automata.algebra.rounding import exported
    from rnnwa.formats.att_writing import att_text, symbol_table_text
    from rnnwa.formats.rescaling import is_written_exactly, rescaled

    _check_choice("weights", weights, "neglog", "real")
    automaton = automaton_of(model, "OpenFst's format")
    spec = automaton.summed_spec
    if automaton.signed and weights != "real":
        raise InputError("a negative weight has no cost; add --weights real")
    table = [] if symbols is None else [(symbols, symbol_table_text(spec))]
    if not is_written_exactly(spec, weights):
        spec = exported(automaton, partial(rescaled, spec, weights), lambda written: written)
    write_together([*table, (path, att_text(spec))])


def export_hfst(model: rnnwa.Model, path: PathLike) -> None:
    """Write an automaton with non-negative weights in the text format of HFST and foma."""
    from rnnwa.automata.algebra.rounding import exported
    from rnnwa.formats.att_writing import hfst_text
    from rnnwa.formats.rescaling import is_written_exactly, rescaled

    automaton = automaton_of(model, "HFST's format")
    if automaton.signed:
        raise InputError("this automaton has negative weights, but HFST's format holds costs")
    if automaton.has_failures:
        raise InputError("HFST's format has no failure arcs; `rnnwa export att` writes them for OpenFst")
    spec = automaton.summed_spec
    if not is_written_exactly(spec, "neglog"):
        spec = exported(automaton, partial(rescaled, spec, "neglog"), lambda written: written)
    write_atomically(path, hfst_text(spec))


def export_pautomac(model: rnnwa.Model, path: PathLike) -> None:
    """Write an automaton with non-negative weights as a PAutomaC model."""
    from rnnwa.automata.algebra.rounding import exported
    from rnnwa.formats.pautomac import pautomac_tables, pautomac_text, spec_of_tables, symbol_numbers

    automaton = automaton_of(model, "PAutomaC's format")
    if automaton.signed:
        raise InputError("this automaton has negative weights, but a PAutomaC model holds probabilities")
    write = partial(pautomac_tables, automaton, symbol_numbers(automaton.alphabet))
    write_atomically(path, pautomac_text(exported(automaton, write, spec_of_tables)))


def export_dot(model: rnnwa.Model, path: PathLike) -> None:
    """Write a picture for Graphviz."""
    from rnnwa.formats.dot import dot_text

    write_atomically(path, dot_text(spec_of(model)))
