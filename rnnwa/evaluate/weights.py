"""The default evaluation: doubles, and higher precision for just those strings on which doubles mislead.

A non-negative automaton cannot mislead. Any other model is run again with its numbers shaken, and a
weight that moves too far is computed anew in rigorous arithmetic. That test is a guard and not a proof;
`rnnwa.evaluate.enclosures` gives proofs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from rnnwa.alphabet import Indices, Strings
from rnnwa.arithmetic.doubles import Doubles, Shaken
from rnnwa.arithmetic.numbers import Floats
from rnnwa.arithmetic.weight import PLAIN_DIGITS, Weight
from rnnwa.arithmetic.wide import Wide
from rnnwa.evaluate.forward import forward
from rnnwa.models.automaton import Automaton
from rnnwa.models.graphs import Mask
from rnnwa.models.language import Language
from rnnwa.models.loading import LanguageModel
from rnnwa.models.network import Network

_TOLERANCE = 1e-11
"""The relative error that is let through. It grows with the logarithm once that is past ±100."""

_PROBES = 128


@dataclass(frozen=True, eq=False)
class Weights(Sequence[Weight]):
    """The weights of a batch of strings."""

    wide: Wide
    refined: dict[int, Weight]
    """Those that came from higher precision. Their exponents may be too long for `wide` to hold whole."""

    def __len__(self) -> int:
        return len(self.wide)

    @overload
    def __getitem__(self, index: int) -> Weight: ...
    @overload
    def __getitem__(self, index: slice) -> list[Weight]: ...
    def __getitem__(self, index: int | slice) -> Weight | list[Weight]:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        return self.refined[chosen] if chosen in self.refined else self.wide.weight(chosen)

    def __iter__(self) -> Iterator[Weight]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return repr(list(self))

    def floats(self) -> Floats:
        """Plain doubles, which may underflow or overflow."""
        with np.errstate(over="ignore"):
            return self.wide.floats()

    def logs(self) -> Floats:
        """Natural logarithms of the absolute values; minus infinity for 0."""
        logs = self.wide.log()
        logs[list(self.refined)] = [weight.log for weight in self.refined.values()]
        return logs

    def texts(self, digits: int = PLAIN_DIGITS) -> list[str]:
        layout = f"%.{digits}g"
        texts = [layout % value for value in (self.floats() + 0.0).tolist()]
        for number in np.flatnonzero(
            (np.abs(self.wide.exponent) >= 1000) & (self.wide.mantissa != 0)
        ).tolist():
            texts[number] = self[number].text(digits)
        return texts


class Scorer:
    """Weighs batch after batch of strings on one model. A string with an `UNKNOWN` symbol weighs 0."""

    def __init__(self, model: LanguageModel) -> None:
        self.model = model
        self._shaken: dict[int, Language[Any]] = {}

    def weigh(self, strings: Strings) -> Weights:
        known = strings.known()
        strings, size = (strings if len(known) == len(strings) else strings.take(known)), len(strings)
        with np.errstate(all="ignore"):
            values = self._in_doubles(strings)
            doubted = np.flatnonzero(~np.isfinite(values.mantissa) | self._unstable(strings, values))
        refined = {}
        if len(doubted):
            from rnnwa.evaluate.enclosures import precise_weights

            precise = precise_weights(self.model, strings.take(doubted))
            values[doubted] = Wide.from_weights(precise)
            refined = dict(zip(known[doubted].tolist(), precise, strict=True))
        wide = Wide.zeros(size)
        wide[known] = values
        return Weights(wide, refined)

    def _in_doubles(self, strings: Strings, direction: int = 0) -> Wide:
        """The weights on the model itself, or shaken in the direction 1 or -1."""
        if direction and direction not in self._shaken:
            self._shaken[direction] = self.model.language(Shaken(direction))
        values: Wide = forward(self._shaken[direction] if direction else self.model.doubles, strings)
        if isinstance(self.model, Automaton) and len(lost := np.flatnonzero(np.isnan(values.mantissa))):
            sparse = self.model.sparse(Shaken(direction) if direction else Doubles())
            values[lost] = forward(sparse, strings.take(lost))
        return values

    def _unstable(self, strings: Strings, values: Wide) -> Mask:
        model = self.model
        if isinstance(model, Automaton):
            return self._moved(strings, values, 1) if model.signed else np.zeros(len(strings), bool)
        if not model.smooth:
            return self._moved(strings, values, 1) | self._moved(strings, values, -1)
        if len(strings) > 2 * _PROBES and _is_tame(model):
            # Such a network treats all strings much alike, so a calm sample vouches for the rest.
            probes = _probes(strings)
            if not self._moved(strings.take(probes), values[probes], 1, _TOLERANCE / 30).any():
                return np.zeros(len(strings), bool)
        return self._moved(strings, values, 1)

    def _moved(self, strings: Strings, values: Wide, direction: int, tolerance: float = _TOLERANCE) -> Mask:
        shaken = self._in_doubles(strings, direction)
        ratio = shaken / values
        allowed = Shaken.GAIN * tolerance * np.maximum(1, np.abs(values.log()) / 100)
        close = (ratio.mantissa > 0) & (values.mantissa != 0) & (np.abs(ratio.log()) <= allowed)
        moved: Mask = ~(close | ((values.mantissa == 0) & (shaken.mantissa == 0)))
        return moved


def _is_tame(network: Network) -> bool:
    """Whether the weights are of the size that training gives, and not those of a hand-made circuit."""
    spec = network.spec
    arrays = [spec.prediction, *(array for layer in spec.layers for array in (layer.weights, layer.input))]
    return all(np.abs(array.floats).max() < 30 for array in arrays)


def _probes(strings: Strings) -> Indices:
    """The longest strings, and as many spread over the other lengths."""
    order = np.argsort(strings.lengths)
    return np.concatenate([order[-_PROBES // 2 :], order[:: len(order) // (_PROBES // 2)]])
