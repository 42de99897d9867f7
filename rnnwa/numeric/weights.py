"""Many weights at once, as evaluation hands them out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import overload

import numpy as np

from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.weight import PLAIN_DIGITS, Weight
from rnnwa.numeric.wide import Wide


@dataclass(frozen=True, eq=False)
class Weights(Sequence[Weight]):
    """A sequence of weights, with quick ways to all their values, logarithms or texts."""

    wide: Wide
    refined: dict[int, Weight] = field(default_factory=dict)
    """Those that came from higher precision. Their exponents may be too long for `wide` to hold whole."""

    @staticmethod
    def of(weights: Sequence[Weight]) -> "Weights":
        return Weights(Wide.from_weights(weights), dict(enumerate(weights)))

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

    def total_exponent(self) -> int:
        """The sum of the exponents of the weights other than 0, exactly."""
        plain = self.wide.mantissa != 0
        plain[list(self.refined)] = False
        exponents = self.wide.exponent[plain]
        exact = np.abs(exponents).sum() < 2.0**53
        total = int(exponents.sum()) if exact else sum(map(int, exponents))
        return total + sum(weight.exponent for weight in self.refined.values())

    def texts(self, digits: int = PLAIN_DIGITS) -> list[str]:
        layout = f"%.{digits}g"
        texts = [layout % value for value in (self.floats() + 0.0).tolist()]
        extreme = (np.abs(self.wide.exponent) >= 1000) & (self.wide.mantissa != 0)
        for number in np.flatnonzero(extreme).tolist():
            texts[number] = self[number].text(digits)
        return texts
