"""Training recurrent language models."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any, get_args

from rnnwa import supervision
from rnnwa.alphabet import EMPTY_SIGN, Strings, Text
from rnnwa.api.boundary import Timeout, budget_of, network_of
from rnnwa.api.model import Model
from rnnwa.api.specs import corpus_of
from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.errors import InputError, Location, naming_options
from rnnwa.files import PathLike
from rnnwa.formats.corpus import Corpus, encode_afresh
from rnnwa.recurrent.model import Network, is_smooth
from rnnwa.spec.feedforward import UNITS
from rnnwa.spec.records import Activation, NetworkSpec
from rnnwa.training.columns import TASKS
from rnnwa.training.descent import FULL_BATCH, Descent, given, refuse_with_start, require_range
from rnnwa.training.feedforward import LOSSES
from rnnwa.training.objective import Parameters
from rnnwa.training.optimizers import RULES, SCHEDULES
from rnnwa.training.recurrent import RecurrentObjective, segments_of
from rnnwa.training.recurrent_weights import RecurrentShape, fresh_network, parameters_of, with_parameters
from rnnwa.training.run import Training, run_training
from rnnwa.training.tabular import SCALINGS

_ADVICE = {
    "inconsistent": [
        "This model can generate symbols for ever, so its probabilities sum to less than 1. "
        "With --cell relu, --consistent prevents that."
    ],
    "unknown": [
        "Consistency was not decided. `rnnwa consistency` searches for longer, "
        "and with --cell relu, --consistent guarantees it."
    ],
}


def training_choices() -> dict[str, tuple[str, ...]]:
    """The values that each keyword of `train` and `fit` allows, where it is a choice among names."""
    choices: dict[str, Iterable[str]] = {
        "activation": UNITS,
        "average": ("symbols", "strings"),
        "cell": ("lstm", "gru", *get_args(Activation)),
        "loss": LOSSES,
        "optimizer": RULES,
        "outputs": ("softmax", "sigmoid", "linear", "step"),
        "scaling": SCALINGS,
        "schedule": SCHEDULES,
        "task": TASKS,
    }
    return {keyword: tuple(names) for keyword, names in choices.items()}


def descent_of(keywords: dict[str, Any]) -> Descent:
    """The settings of gradient descent. `batch_size` may be `"full"`."""
    if keywords.get("batch_size") == "full":
        keywords = {**keywords, "batch_size": FULL_BATCH}
    return Descent(**keywords)


def train(
    corpus: PathLike | Iterable[Text],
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
    timeout: Timeout = None,
    **descent: Any,
) -> Training[Model]:
    """Train a language model on a file or a list of strings. By default it is an LSTM of 64 units.

    The keywords are the options of `rnnwa train`, with `start` for `--from`. Further ones, such as
    `epochs`, `learning_rate` and `seed`, are the fields of `Descent`. When `timeout` runs out, the result
    holds the best model so far.
    """
    settings, budget = descent_of(descent).with_defaults(clip=1.0), budget_of(timeout)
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

    to_spec: Callable[[Parameters], NetworkSpec] = partial(with_parameters, spec)
    if consistent:
        from rnnwa.training.guard import repair_for  # it loads FLINT, which other runs do without

        to_spec = repair_for(objective)

    def build(parameters: Parameters) -> Model:
        return Model(Network(to_spec(parameters)))

    training = run_training(objective, parameters_of(spec), settings, build, budget, explain, gradients)
    training = replace(training, notes=list(map(naming_options, training.notes)))
    if consistent:
        return _with_verdict(training, Budget(DEFAULT_SECONDS))  # a new budget, since Ctrl-C ends the other
    wanted = verdict_timeout and training.history and not (is_smooth(spec.layers[-1]) or budget.spent)
    return _with_verdict(training, budget.lasting(verdict_timeout)) if wanted else training


def _with_verdict(training: Training[Model], budget: Budget) -> Training[Model]:
    """Add the consistency verdict. It is sought in a child process, so that it cannot hold up the saving."""
    from rnnwa.algorithms.consistency import Consistency, consistency

    budget.report("deciding consistency")
    reason = "Time ran out before anything was proved."
    unknown = Consistency("unknown", Decimal(0), Decimal(1), reason=reason, method="none")
    result = supervision.supervise(partial(consistency, training.model.core), budget, unknown)
    notes = [*training.notes, *_ADVICE.get(result.verdict, [])]
    return replace(training, consistency=result, notes=list(map(naming_options, notes)))


def _corpus(source: PathLike | Iterable[Text], corpus_format: str) -> Corpus:
    corpus = corpus_of(source, corpus_format)
    if all(text.strip() in ("", EMPTY_SIGN) for text in corpus.texts):
        raise InputError("the corpus is empty; give one string a line", Location(corpus.file, 1))
    return corpus


def _resume(start: Model, corpus: Corpus, unknown: str | None) -> tuple[NetworkSpec, Strings]:
    network = network_of(start, "`--from`", "leave it out to train a new one")
    strings = corpus.encode(network.alphabet, unknown)
    known = strings.known()  # strings that are to score 0 can teach nothing
    if not len(known):
        raise InputError("every string has a symbol outside the model's alphabet", Location(corpus.file, 1))
    return network.spec, strings.take(known)
