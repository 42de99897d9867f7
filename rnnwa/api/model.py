"""The model that the Python API hands out."""

from functools import cached_property

from rnnwa.api import (
    algebra,
    consistency,
    formats,
    grammars,
    mass_and_rank,
    sampling,
    scoring,
    search,
    specs,
    torch,
)
from rnnwa.errors import InputError
from rnnwa.model import LanguageModel


class Model:
    """A language model: a weighted automaton, a recurrent network, or any other `LanguageModel`.

    Each function of `rnnwa` whose first argument is a model is also a method of the same name.
    """

    def __init__(self, core: LanguageModel) -> None:
        if not isinstance(core, LanguageModel):
            raise InputError("`Model` wraps a `LanguageModel`; `rnnwa.load` reads a spec file")
        self.core = core

    def _core(self, float32: bool) -> LanguageModel:
        return self._float32 if float32 else self.core

    @cached_property
    def _float32(self) -> LanguageModel:
        return self.core.float32()

    def __repr__(self) -> str:
        return f"<rnnwa.Model {self.kind} over {len(self.symbols)} symbols>"

    @property
    def kind(self) -> str:
        """The `kind` of its spec, such as `wfa` or `rnn`. A model with no spec gives its class's name."""
        return type(self.core).__name__ if self.core.spec is None else self.core.spec.kind

    @property
    def name(self) -> str:
        """The `name` of its spec, which may be empty."""
        return "" if self.core.spec is None else self.core.spec.name

    @property
    def weight_scale(self) -> str:
        """How its spec writes weights: `real`, or for an automaton perhaps `neglog` or `log10`."""
        return getattr(self.core.spec, "scale", "real")

    @property
    def context(self) -> int | None:
        """The most symbols that a string may have, if the model has such a limit."""
        return self.core.longest

    @property
    def symbols(self) -> tuple[str, ...]:
        return self.core.alphabet.symbols

    @property
    def end_marker(self) -> str:
        """The name under which stopping is shown, which is no symbol."""
        return self.core.end_marker

    @property
    def signed(self) -> bool:
        """Whether a weight may be negative."""
        return self.core.signed

    weight = scoring.weight
    weights = scoring.weights
    exact_weight = scoring.exact_weight
    weight_bounds = scoring.weight_bounds
    stream_weights = scoring.stream_weights
    next_symbols = scoring.next_symbols
    perplexity = scoring.perplexity
    trace = scoring.trace
    parse = grammars.parse

    sample = sampling.sample
    stream_samples = sampling.stream_samples

    best_strings = search.best_strings
    stream_best_strings = search.stream_best_strings
    best_completions = search.best_completions

    mass = mass_and_rank.mass
    rank = mass_and_rank.rank
    mass_by_length = consistency.mass_by_length
    mass_report = consistency.mass_report
    verify = consistency.verify
    consistency = consistency.consistency

    equivalent = algebra.equivalent
    distance = algebra.distance
    intersect = algebra.intersect
    minimize = algebra.minimize
    normalize = algebra.normalize
    extract = algebra.extract

    export_att = formats.export_att
    export_dot = formats.export_dot
    export_hfst = formats.export_hfst
    export_pautomac = formats.export_pautomac
    export_torch = torch.export_torch
    export_pcfg = grammars.export_pcfg

    describe = specs.describe
    save = specs.save
