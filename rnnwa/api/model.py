"""A language model as the Python API hands it out."""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from rnnwa.algorithms.score import Scorer
from rnnwa.algorithms.search.results import BestStrings
from rnnwa.alphabet import Strings
from rnnwa.api.loading import load_model, model_of
from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.errors import InputError
from rnnwa.files import PathLike
from rnnwa.model import LanguageModel
from rnnwa.numeric.rounding import DEFAULT_DIGITS
from rnnwa.numeric.weight import Weight
from rnnwa.numeric.weights import Weights
from rnnwa.spec.reading import Overrides, parse_spec

if TYPE_CHECKING:
    from rnnwa.algorithms.consistency import Consistency


class Model:
    """A weighted automaton or a recurrent network. Strings are typed as on the command line."""

    def __init__(self, core: LanguageModel) -> None:
        self.core = core
        self._scorer, self._float32_scorer = Scorer(core), Scorer(core, float32=True)

    def __repr__(self) -> str:
        return f"<rnnwa.Model {self.kind} over {len(self.symbols)} symbols>"

    @property
    def kind(self) -> str:
        """`wfa` or `rnn`."""
        return self.core.spec.kind

    @property
    def symbols(self) -> tuple[str, ...]:
        return self.core.alphabet.symbols

    def _encode(self, strings: Iterable[str], unknown: str | None = None) -> Strings:
        if isinstance(strings, str):
            raise InputError("give a list of strings here, and not one string")
        return self.core.alphabet.encode(list(strings), unknown)

    def weight(self, string: str, *, unknown: str | None = None, float32: bool = False) -> Weight:
        return self.weights([string], unknown=unknown, float32=float32)[0]

    def weights(
        self, strings: Iterable[str], *, unknown: str | None = None, float32: bool = False
    ) -> Weights:
        """Weigh many strings at once. `unknown` is `"zero"`, or a substitute for unknown symbols.

        With `float32`, a network runs in single precision and its rounding errors are not checked.
        """
        scorer = self._float32_scorer if float32 else self._scorer
        return scorer.weigh(self._encode(strings, unknown))

    def exact_weight(self, string: str, *, symbolic: bool = False) -> Any:
        """A Fraction, or else a SymPy expression. With `symbolic`, the spec's parameters stay unknowns."""
        from rnnwa.algorithms.closed_forms import exact_weights

        return exact_weights(self.core, self._encode([string]), symbolic)[0]

    def weight_bounds(self, string: str, digits: int = 30) -> tuple[Decimal, Decimal]:
        """A proved lower and upper bound on the weight."""
        from rnnwa.algorithms.enclosures import weight_bounds

        return weight_bounds(self.core, self._encode([string]), digits)[0]

    def best_strings(
        self,
        top: int = 1,
        *,
        min_len: int = 0,
        max_len: int | None = None,
        prefix: str = "",
        threshold: str | float | Decimal | Fraction | None = None,
        best_path: bool = False,
        compare: bool = False,
        beam: int = 5,
        timeout: float | None = DEFAULT_SECONDS,
    ) -> BestStrings:
        """The `top` heaviest strings. The result's `status` says whether they are proved to be."""
        from rnnwa.api.search import search

        return search(
            self.core,
            Budget(timeout),
            top=top,
            min_len=min_len,
            max_len=max_len,
            prefix=prefix,
            threshold=threshold,
            best_path=best_path,
            beam=beam if compare else None,
        )

    def consistency(
        self,
        *,
        tolerance: str | float | Decimal | Fraction | None = None,
        digits: int = DEFAULT_DIGITS,
        timeout: float | None = DEFAULT_SECONDS,
        certificate: PathLike | None = None,
        decoder: str | None = None,
    ) -> "Consistency":
        """Whether the weights of all strings sum to 1: `rnnwa.consistency` on this model."""
        from rnnwa.api.mass import consistency

        return consistency(
            self,
            tolerance=tolerance,
            digits=digits,
            timeout=timeout,
            certificate=certificate,
            decoder=decoder,
        )

    def save(self, path: PathLike) -> None:
        """Write the spec, with a safetensors file beside it if it is large."""
        from rnnwa.spec.writing import write_spec

        write_spec(self.core.written, path)


def load(path: PathLike, parameters: Overrides | None = None) -> Model:
    """Read a spec file. `parameters` override its own."""
    return Model(load_model(path, parameters))


def loads(text: str, parameters: Overrides | None = None) -> Model:
    """Read a spec from its text."""
    return Model(model_of(parse_spec(text, parameters)))
