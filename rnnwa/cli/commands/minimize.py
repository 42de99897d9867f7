"""`rnnwa minimize`"""

from rnnwa.cli import inputs, options, output
from rnnwa.cli.progress import run_within
from rnnwa.errors import LimitError


def command(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    timeout: options.GiveUpOption = None,
    settings: options.SetOption = None,
) -> None:
    """Write the equivalent automaton with the fewest states.

    It gives every string exactly the same weight. Its own weights are rationals, and some may be negative
    even if none of the original's is.

    Example: `rnnwa minimize specs/doubling.yaml`
    """
    from rnnwa.automata.algebra.minimization import minimal

    model = inputs.load(spec, settings)
    stopped = LimitError("stopped before the minimal automaton was found")
    result = run_within("Minimising", timeout, lambda budget: minimal(model, budget), stopped)
    output.emit_spec(result.spec, target)
    signs = " Some weights are negative." if result.signed else ""
    output.print_note(f"The fewest states that will do: {result.size:,}.{signs}", "dim")
