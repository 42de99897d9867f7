"""`rnnwa best-string`"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from rnnwa.budget import DEFAULT_SECONDS
from rnnwa.cli import options, output
from rnnwa.cli.progress import working
from rnnwa.spec.expressions import parse_fraction

if TYPE_CHECKING:
    from rnnwa.search.best import BestStrings

PANEL = "Ask"


def command(
    spec: options.PipedSpecArgument = None,
    top: Annotated[int, typer.Option(metavar="K", help="How many strings to find.")] = 1,
    min_len: Annotated[int, typer.Option(metavar="N", help="The least length, in symbols.")] = 0,
    max_len: Annotated[int | None, typer.Option(metavar="N", help="The greatest length.")] = None,
    prefix: Annotated[str, typer.Option(metavar="STRING", help="Only strings that begin so.")] = "",
    threshold: Annotated[
        str | None, typer.Option(metavar="WEIGHT", help="Ask whether any string weighs at least this.")
    ] = None,
    best_path: Annotated[
        bool, typer.Option("--best-path", help="Weigh a string by its best path alone.")
    ] = False,
    timeout: options.TimeoutOption = DEFAULT_SECONDS,
    check: options.CheckOption = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Find the strings that weigh most, with proof.

    Example: `rnnwa best-string specs/two-paths.yaml --top 2`
    """
    from rnnwa.search.best import best_strings
    from rnnwa.search.best_path import BestPaths

    model = options.load(spec, settings)
    bar = None if threshold is None else parse_fraction(threshold)
    with working("Searching", timeout) as budget:
        best = best_strings(
            BestPaths.of(model) if best_path else model, budget, top, min_len, max_len, prefix, bar
        )
    if as_json:
        output.print_json(_fields(best))
    else:
        rows = [(output.shown(string), weight) for string, weight in best.results]
        if rows:
            output.print_table(["string", "weight"], rows)
        _print_status(best, max_len, threshold)
    if check:
        answers = {"yes": True, "proved": True, "no": False}
        options.exit_with_answer(answers.get(best.answer or ("no" if best.unbounded else best.status)))


def _fields(best: "BestStrings") -> dict[str, Any]:
    fields: dict[str, Any] = {
        "status": best.status,
        "results": [output.weight_fields(*found) for found in best.results],
        "upper_bound": best.upper_bound,
        "all_lengths": best.all_lengths,
        "nodes": best.nodes,
    }
    extras = {
        "answer": best.answer,
        "unbounded": best.unbounded and best.unbounded._asdict(),
        "reason": best.reason,
    }
    return fields | {name: value for name, value in extras.items() if value}


def _print_status(best: "BestStrings", max_len: int | None, threshold: str | None) -> None:
    """In a pipe, a plain proof goes without saying."""
    if best.answer:
        sentences = {
            "yes": "a string weighs",
            "no": "no string weighs",
            "unknown": "no string was found that weighs",
        }
        output.print_note(f"{best.answer}: {sentences[best.answer]} at least {threshold}", "bold")
    if best.unbounded:
        head, loop, tail = (output.escaped(part) for part in best.unbounded)
        pattern = " ".join(filter(None, [head, f"({loop})^n", tail]))
        output.print_note(
            f"{best.reason}, along {pattern}; --max-len gives the best up to a length", "yellow"
        )
    elif best.status == "unproved":
        bound = (
            "no bound is known"
            if best.upper_bound is None
            else f"no string weighs more than {output.cell(best.upper_bound)}"
        )
        output.print_note(f"unproved: {best.reason}; {bound}", "yellow")
    elif not best.results and not best.answer:
        output.print_note("proved: every string within the limits weighs 0")
    elif output.on_terminal():
        reach = (
            "all lengths" if best.all_lengths else f"lengths up to {max_len}; longer strings may weigh more"
        )
        output.print_note(f"proved for {reach}", "green")
