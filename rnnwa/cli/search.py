"""The command `best-string`."""

import json
from functools import cache
from typing import Annotated, Any

import typer

import rnnwa
from rnnwa import DEFAULT_BEAM, JSON_DIGITS, BestStrings, Found, Rival, Weight
from rnnwa.budget import DEFAULT_SECONDS
from rnnwa.cli import options, output
from rnnwa.cli.progress import working


def best_string(
    spec: options.PipedSpecArgument = None,
    top: Annotated[int, typer.Option(metavar="K", help="The number of strings to find.")] = 1,
    min_len: Annotated[int, typer.Option(metavar="N", help="Search only strings of at least N symbols.")] = 0,
    max_len: Annotated[
        int | None, typer.Option(metavar="N", help="Search only strings of at most N symbols.")
    ] = None,
    prefix: Annotated[
        str, typer.Option(metavar="STRING", help="Search only strings that begin with this prefix.")
    ] = "",
    threshold: Annotated[
        str | None,
        typer.Option(
            metavar="WEIGHT",
            help="Ask whether any string has at least this weight.",
            callback=options.check_number,
        ),
    ] = None,
    best_path: Annotated[
        bool,
        typer.Option(
            "--best-path", help="Weigh a string by its best (Viterbi) path instead of the sum of its paths."
        ),
    ] = False,
    compare: Annotated[
        bool,
        typer.Option("--compare", help="Also show what greedy search, beam search and the best path return."),
    ] = False,
    beam: Annotated[
        int | None,
        typer.Option(
            metavar="WIDTH", help=f"Compare with a beam search of this width. Default: {DEFAULT_BEAM}."
        ),
    ] = None,
    timeout: options.TimeoutOption = DEFAULT_SECONDS,
    check: options.CheckOption = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Find the strings that weigh most, with proof.

    If the time runs out first, it gives the best that it has found, and a bound on every other string.

    Example: `rnnwa best-string specs/two-paths.yaml --top 2`
    """

    model = options.load(spec, settings)
    with working("Searching", timeout) as budget:
        best = rnnwa.best_strings(
            model,
            top,
            min_len=min_len,
            max_len=max_len,
            prefix=prefix,
            threshold=threshold,
            best_path=best_path,
            compare=compare or beam is not None,
            beam=DEFAULT_BEAM if beam is None else beam,
            timeout=budget,
        )
    if as_json:
        _print_json(best)
    else:
        if compare or beam:
            _print_comparison(best)
        else:
            _print_results(best)
        _print_status(best, max_len, threshold)
    if check:
        answers = {"yes": True, "proved": True, "no": False}
        options.exit_with_answer(answers.get(best.answer or ("no" if best.unbounded else best.status)))


def _print_json(best: BestStrings) -> None:
    """The results are written by a template, which is many times quicker on a long list than `to_json`."""
    quote = json.JSONEncoder(ensure_ascii=False).encode
    quote_symbol = cache(quote)

    def result(found: Found) -> str:
        log = output.weight_fields(*found)["log_weight"]
        return (
            f'{{"string": {quote(found.string)}, "weight": {found.weight.text(JSON_DIGITS)}, '
            f'"log_weight": {str(log).lower()}, "symbols": [{", ".join(map(quote_symbol, found.symbols))}]}}'
        )

    results, rest = ", ".join(map(result, best.results)), output.to_json(_other_fields(best))
    print(f'{{"status": "{best.status}", "results": [{results}], {rest.removeprefix("{")}')


def _other_fields(best: BestStrings) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "proved_results": best.proved_results,
        "prefix": best.prefix,
        "upper_bound": best.upper_bound,
        "all_lengths": best.all_lengths,
        "nodes": best.nodes,
    }
    extras: dict[str, Any] = {
        "answer": best.answer,
        "unbounded": best.unbounded and best.unbounded._asdict() | {"symbols": best.unbounded.symbols},
        "reason": best.reason,
    }
    extras["compare"] = [_rival_fields(rival) for rival in best.rivals]
    return fields | {name: value for name, value in extras.items() if value}


def _rival_fields(rival: Rival) -> dict[str, Any]:
    if rival.string is None or rival.weight is None:
        return {
            "method": rival.method,
            "string": None,
            "weight": None,
            "log_weight": None,
            "symbols": None,
            "note": rival.note,
        }
    return (
        {"method": rival.method}
        | output.weight_fields(rival.string, rival.weight)
        | {"symbols": rival.symbols}
    )


def _print_results(best: BestStrings) -> None:
    """A terminal also gets each string's length, and its log weight, which is minus its cost in a lattice."""
    if not output.on_terminal():
        output.print_table([], best.results)
    elif best.results:
        rows = [
            (output.shown(found.string), len(found.symbols), found.weight, f"{found.weight.log:.6g}")
            for found in best.results
        ]
        output.print_table(["string", "length", "weight", "log weight"], rows)


def _print_comparison(best: BestStrings) -> None:
    rows: list[tuple[Any, ...]] = [("exact", output.shown(text), weight, "") for text, weight in best.results]
    for method, text, weight, note, symbols in best.rivals:
        if weight is not None and best.results:
            top = best.results[0].weight
            share = Weight.of(weight.mantissa / top.mantissa, weight.exponent - top.exponent)
            note = "the best" if symbols == best.results[0].symbols else f"{share.text(3)} of the best"
        rows.append((method, None if text is None else output.shown(text), weight, note))
    output.print_table(["search", "string", "weight", ""], rows)


def _print_status(best: BestStrings, max_len: int | None, threshold: str | None) -> None:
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
        lead = f"{best.proved_results:,} of {len(best.results):,} results are proved, from the top"
        output.print_note(f"unproved: {best.reason}; {lead}; {bound}", "yellow")
    elif not best.results and not best.answer:
        output.print_note("proved: every string within the limits weighs 0")
    elif output.on_terminal():
        reach = (
            "all lengths" if best.all_lengths else f"lengths up to {max_len}; longer strings may weigh more"
        )
        output.print_note(f"proved for {reach}", "green")
