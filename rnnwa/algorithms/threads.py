"""A large batch of strings on two threads.

BLAS spreads only the matrix products over the cores, and a recurrent network spends as long on its
activations. So each thread weighs half of the strings, with half of the BLAS threads.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from rnnwa.algorithms.forward import forward
from rnnwa.alphabet import Strings
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.model import Stepper
from rnnwa.numeric.arithmetic import WeightArray


def forward_in_halves(language: Stepper[Any], strings: Strings, budget: Budget | None) -> WeightArray:
    """`forward` for a language in floating point, on one thread if BLAS has been limited to one."""
    blas = ThreadpoolController().select(user_api="blas")
    threads = min((library["num_threads"] for library in blas.info()), default=1)
    if threads < 2:
        return forward(language, strings, budget)
    shared = (budget or Budget()).portion(np.inf)
    weights = language.arithmetic.zeros(len(strings))

    def weigh(half: Indices) -> None:
        with np.errstate(all="ignore"):
            weights[half] = forward(language, strings.take(half), shared)

    first, second = _halves(strings)
    with blas.limit(limits=threads // 2), ThreadPoolExecutor(1) as pool:
        try:
            other = pool.submit(weigh, second)
            weigh(first)
            other.result()
        finally:
            shared.interrupt()  # after an error or Ctrl-C, the other thread must not hold up the exit
    return weights


def _halves(strings: Strings) -> list[Indices]:
    """Two sets with about as many symbols each. Strings that begin alike stay together, to share steps."""
    order = np.argsort(strings.symbols.take(strings.offsets[:-1], mode="clip"), kind="stable")
    return np.split(order, [strings.lengths[order].cumsum().searchsorted(len(strings.symbols) / 2)])
