"""Comparing models, and turning one into a smaller or simpler automaton."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from rnnwa.algorithms.distance import DEFAULT_SAMPLES
from rnnwa.api.model import Model
from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.files import PathLike

if TYPE_CHECKING:
    from rnnwa.algorithms.distance.report import Distance
    from rnnwa.algorithms.equivalence import Equivalence
    from rnnwa.automata.extraction import Extraction


def equivalent(first: Model, second: Model, *, timeout: float | None = DEFAULT_SECONDS) -> "Equivalence":
    """Whether two models give every string the same weight, and if not, a shortest string that differs."""
    from rnnwa.algorithms.equivalence import equivalence

    return equivalence(first.core, second.core, Budget(timeout))


def minimize(model: Model, *, timeout: float | None = None) -> Model:
    """The automaton with the fewest states that gives every string exactly the same weight."""
    from rnnwa.automata.algebra.minimization import minimal

    return Model(minimal(model.core, Budget(timeout)))


def normalize(model: Model, *, rounded: bool = False) -> Model:
    """The automaton with the same distribution in which each state's weights sum to 1.

    It is exact, unless `rounded` is asked for or the weights are given as logarithms.
    """
    from rnnwa.automata.algebra.normalization import normalized

    return Model(normalized(model.core, Budget(), rounded).automaton)


class Extracted(NamedTuple):
    model: Model
    report: "Extraction"


def extract(
    source: Model | PathLike | Iterable[str],
    states: int | None = None,
    *,
    tokens: bool = False,
    corpus_format: str = "lines",
    seed: int = 0,
    budget: Budget | None = None,
) -> Extracted:
    """Learn an automaton from a model, a corpus file or a list of strings, by the spectral method."""
    from rnnwa.automata import extraction
    from rnnwa.formats.corpus import as_corpus
    from rnnwa.training.recurrent_weights import encode_afresh

    budget = budget or Budget()
    if isinstance(source, Model):
        report = extraction.from_model(source.core, states, budget, seed)
    else:
        corpus = as_corpus(source, corpus_format)
        report = extraction.from_corpus(*encode_afresh(corpus, tokens, 1), states, budget, seed)
    return Extracted(Model(report.automaton), report)


def distance(
    first: Model,
    second: Model,
    *,
    timeout: float | None = DEFAULT_SECONDS,
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
) -> "Distance":
    """Proved bounds on the largest difference in weight and on total variation; an estimate of KL."""
    from rnnwa.algorithms.distance import report

    return report.distance(first.core, second.core, Budget(timeout), samples, seed)
