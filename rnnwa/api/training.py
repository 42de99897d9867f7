"""Training recurrent language models."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

from rnnwa.alphabet import EMPTY_SIGN, Strings
from rnnwa.api.model import Model
from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.errors import InputError, Location
from rnnwa.files import PathLike
from rnnwa.formats.corpus import Corpus, as_corpus
from rnnwa.recurrent.model import Network, is_smooth
from rnnwa.spec.records import NetworkSpec
from rnnwa.supervision import supervise
from rnnwa.training.descent import Descent, given, refuse_with_start, require_range
from rnnwa.training.objective import Parameters
from rnnwa.training.recurrent import RecurrentObjective, segments_of
from rnnwa.training.recurrent_weights import (
    RecurrentShape,
    encode_afresh,
    fresh_network,
    parameters_of,
    with_parameters,
)
from rnnwa.training.run import Training, run_training

_ADVICE = {
    "inconsistent": ["Some runs of this model never end. With ReLUs, --consistent prevents that."],
    "unknown": ["`rnnwa consistency` searches for longer. With ReLUs, --consistent makes sure of a proof."],
}


def train(
    corpus: PathLike | Iterable[str],
    *,
    cell: str | None = None,
    hidden: int | None = None,
    layers: int | None = None,
    embedding: int | None = None,
    tokens: bool = False,
    min_count: int | None = None,
    corpus_format: str = "lines",
    start: Model | None = None,
    unknown: str | None = None,
    average: str = "symbols",
    window: int = 200,
    consistent: bool = False,
    verdict_timeout: float = 2.0,
    explain: bool = False,
    gradients: bool = False,
    budget: Budget | None = None,
    **descent: Any,
) -> Training[Model]:
    """Train a language model on a file or a list of strings. By default it is an LSTM of 64 units.

    The keywords are the options of `rnnwa train`, with `start` for `--from`. Further ones, such as
    `epochs`, `learning_rate` and `seed`, are the fields of `Descent`.
    """
    settings, budget = Descent(**descent).with_defaults(clip=1.0), budget or Budget()
    require_range("verdict_timeout", verdict_timeout, 0)
    shape = given(cell=cell, hidden=hidden, layers=layers, embedding=embedding)
    texts = _corpus(corpus, corpus_format)
    if start is None:
        alphabet, strings = encode_afresh(texts, tokens, min_count or 1)
        spec = fresh_network(RecurrentShape(**shape), alphabet, strings, settings.seed)
    else:
        refuse_with_start(shape | given(min_count=min_count))
        spec, strings = _resume(start, texts, unknown)
    objective = RecurrentObjective(spec, segments_of(strings, len(spec.alphabet), window, average))

    to_spec = _repair_for(objective) if consistent else partial(with_parameters, spec)

    def build(parameters: Parameters) -> Model:
        return Model(Network(to_spec(parameters)))

    training = run_training(objective, parameters_of(spec), settings, build, budget, explain, gradients)
    if consistent:
        return _with_verdict(training, Budget(DEFAULT_SECONDS))  # a fresh budget: the promise outlasts Ctrl-C
    wanted = verdict_timeout and training.history and not (is_smooth(spec.layers[-1]) or budget.spent)
    return _with_verdict(training, budget.portion(verdict_timeout)) if wanted else training


def _repair_for(objective: RecurrentObjective) -> Callable[[Parameters], NetworkSpec]:
    from rnnwa.training.guard import repair_for  # it loads FLINT, which other runs do without

    return repair_for(objective)


def _with_verdict(training: Training[Model], budget: Budget) -> Training[Model]:
    """The search is supervised, so that a proof that overruns cannot keep the model from being saved."""
    from rnnwa.algorithms.consistency import Consistency, consistency

    budget.report("is it consistent?")
    reason = "Time ran out before anything was proved."
    unknown = Consistency("unknown", Decimal(0), Decimal(1), reason=reason, method="none")
    result = supervise(partial(consistency, training.model.core), budget, unknown)
    notes = [*training.notes, *_ADVICE.get(result.verdict, [])]
    return replace(training, consistency=result, notes=notes)


def _corpus(source: PathLike | Iterable[str], corpus_format: str) -> Corpus:
    corpus = as_corpus(source, corpus_format)
    if all(text.strip() in ("", EMPTY_SIGN) for text in corpus.texts):
        raise InputError("the corpus is empty; give one string a line", Location(corpus.file, 1))
    return corpus


def _resume(start: Model, corpus: Corpus, unknown: str | None) -> tuple[NetworkSpec, Strings]:
    if not isinstance(start.core, Network):
        raise InputError("--from needs a recurrent network (`kind: rnn`), and this spec is an automaton")
    strings = corpus.encode(start.core.alphabet, unknown)
    known = strings.known()  # strings that are to score 0 can teach nothing
    if not len(known):
        raise InputError("every string has a symbol outside the model's alphabet", Location(corpus.file, 1))
    return start.core.spec, strings.take(known)
