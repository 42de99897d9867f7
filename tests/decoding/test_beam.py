"""The beam search, held to a search over lists of tuples."""

import numpy as np
import pytest
from conformance.toy import Toy

from rnnwa.algorithms.beam import Beam
from rnnwa.budget import Budget
from rnnwa.numeric.doubles import Doubles


@pytest.mark.parametrize("batch", [1, 3, 100])
@pytest.mark.parametrize("width", [1, 4, 9])
def test_a_beam_keeps_the_best_choices_in_order_whatever_its_blocks(width, batch):
    gains = np.random.default_rng(width).integers(0, 3, (7, 7, 3)).astype(float)  # by the counts, with ties
    gains[:, :, 2] -= 1
    gains[2, 1, 0] = -np.inf
    stepper = Toy().stepper(Doubles())
    stepper.batch = batch
    beam, prefixes = Beam(stepper, Budget(), 1), [((), 0.0)]
    for _ in range(6):
        choices = beam.choose(lambda state, rows: beam.scores[rows, None] + gains[*state.T], width)
        every = [
            ((*prefix, symbol), score + gains[prefix.count(0), prefix.count(1), symbol])
            for prefix, score in prefixes
            for symbol in (2, 0, 1)
        ]
        best = sorted(every, key=lambda choice: -choice[1])[:width]
        best = [choice for choice in every if choice in best and choice[1] > -np.inf]
        assert [
            ((*beam.prefix(row), symbol), score) for row, symbol, score in zip(*choices, strict=True)
        ] == best
        beam.advance(choices.where(choices.symbols < 2))
        prefixes = [choice for choice in best if choice[0][-1] < 2]
