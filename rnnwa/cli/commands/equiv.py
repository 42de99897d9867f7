"""`rnnwa equiv`"""

from rnnwa.budget import DEFAULT_SECONDS
from rnnwa.cli import inputs, options, output
from rnnwa.cli.progress import run_within


def command(
    first: options.FirstArgument,
    second: options.SecondArgument,
    timeout: options.TimeoutOption = DEFAULT_SECONDS,
    check: options.CheckOption = False,
    settings: options.PairSetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Prove whether two models give all strings the same weights.

    For automata the answer is exact, and a no comes with a shortest string on which they differ. With a
    network on either side, it looks for such a string and otherwise says unknown.

    Example: `rnnwa equiv specs/loop.yaml specs/mixture.yaml`
    """
    from rnnwa.algorithms.equivalence import Equivalence, equivalence

    models = inputs.load_pair(first, second, settings)
    unknown = Equivalence(None, note="Time ran out with no difference found, and no proof.")
    result = run_within("Comparing", timeout, lambda budget: equivalence(*models, budget), unknown)
    if as_json:
        fields = {"equivalent": result.equivalent, "witness": result.witness, "weights": result.weights}
        output.print_json(fields | {"note": result.note or None})
    else:
        facts = {"equivalent": "unknown" if result.equivalent is None else output.cell(result.equivalent)}
        if result.witness is not None and result.weights is not None:
            one, other = map(output.cell, result.weights)
            facts |= {"witness": output.shown(result.witness), "weight in A": one, "weight in B": other}
        output.print_facts(facts)
        if result.note:
            output.print_note(result.note, "dim")
    if check:
        options.exit_with_answer(result.equivalent)
