"""`rnnwa distance`"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from rnnwa.algorithms.distance import DEFAULT_SAMPLES
from rnnwa.budget import DEFAULT_SECONDS
from rnnwa.cli import inputs, options, output
from rnnwa.cli.progress import run_within

if TYPE_CHECKING:
    from rnnwa.algorithms.distance.divergence import Divergence


def command(
    first: options.FirstArgument,
    second: options.SecondArgument,
    timeout: options.TimeoutOption = DEFAULT_SECONDS,
    samples: Annotated[
        int, typer.Option(min=0, metavar="N", help="Strings to draw from A for the KL divergence.")
    ] = DEFAULT_SAMPLES,
    seed: options.SeedOption = 0,
    settings: options.PairSetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Prove how far apart two models are.

    It bounds the largest difference in the weight of any string, and the total variation, which is half
    the sum of all differences. The bounds tighten until the time is up. The KL divergence is an estimate.

    Example: `rnnwa distance specs/loop.yaml specs/mixture.yaml`
    """
    from rnnwa.algorithms.distance.report import NOTHING_PROVED, distance

    models = inputs.load_pair(first, second, settings)
    result = run_within(
        "Measuring", timeout, lambda budget: distance(*models, budget, samples, seed), NOTHING_PROVED
    )
    if as_json:
        output.print_json(asdict(result))
        return
    variation = result.total_variation
    output.print_facts(
        {
            "largest difference": output.between(result.lower, result.upper),
            "witness": None if result.witness is None else output.shown(result.witness),
            "total variation": output.between(variation.lower, variation.upper),
            "KL divergence (estimate)": _estimate(result.kl_divergence),
        }
    )
    if result.witness is not None and (result.upper is None or result.upper.ln() - result.lower.ln() > 0.001):
        output.print_note(
            "The bounds have not met, so another string may differ more than the witness.", "dim"
        )


def _estimate(divergence: "Divergence | None") -> str | None:
    if divergence is None:
        return None
    total = f"{divergence.samples:,} samples"
    if divergence.missed:
        rest = divergence.without_missed
        others = f"; {rest.estimate:.3g} ± {rest.standard_error:.2g} nats on the rest" if rest else ""
        return f"infinite, as B has no positive weight for {divergence.missed:,} of {total}{others}"
    if divergence.unfinished:
        return f"none, as {divergence.unfinished:,} of {total} had not ended at the length limit"
    if divergence.estimate is None:
        return None
    return f"{divergence.estimate:.3g} ± {divergence.standard_error:.2g} nats, from {total}"
