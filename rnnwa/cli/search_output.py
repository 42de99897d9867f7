"""What `best-string` prints."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from json.encoder import encode_basestring
from typing import Any, NamedTuple

import rnnwa
from rnnwa import JSON_DIGITS, BestStrings, ResultColumns, Rival, Weight
from rnnwa.cli import output

_VERDICTS = {"yes": True, "proved": True, "exhaustive": True, "no": False}
_LOGARITHMS = {"neglog": ("cost", -1.0), "log10": ("log10 weight", 1 / math.log(10))}
"""By the scale in which a model is written, what a terminal shows for the log weight, and its unit."""


class Listing(NamedTuple):
    """A search whose results have been turned into text."""

    best: BestStrings
    """It keeps only the results that are still needed."""
    results: int
    text: str = ""
    trees: bool = False


@dataclass(frozen=True)
class Display:
    as_json: bool
    compare: bool
    posterior: bool
    threshold: str | None
    limited: bool
    """Whether there is a greatest length."""
    alone: bool
    """Whether there is one search, and not one for each of several specs or prompts."""
    _headings: list[str] = field(default_factory=list, init=False)
    """The column headings that a terminal was last given."""

    @property
    def as_lines(self) -> bool:
        """Whether the results are plain lines."""
        return not (self.as_json or self.compare or (self.alone and output.on_terminal()))

    def listing(self, best: BestStrings, printed: int = 0) -> Listing:
        """The text leaves out the results that are `printed` already."""
        results = best.columns
        if not (self.as_json or self.as_lines):
            return Listing(best, len(results))
        text = (_json_of if self.as_json else lines_of)(results[printed:], self.posterior)
        return Listing(replace(best, columns=results[:0]), len(results), text, _has_trees(results))

    def show(self, outcome: Listing | BestStrings, printed: int = 0, scale: str = "real") -> bool | None:
        """Print a search, and give its verdict for `--check`."""
        best, count, text, trees = outcome if isinstance(outcome, Listing) else self.listing(outcome, printed)
        if self.as_json:
            head = output.to_json(output.named({"status": best.status})).removesuffix("}")
            print(f'{head}, "results": [{text}], {output.to_json(_other_fields(best)).removeprefix("{")}')
        else:
            if self.compare:
                _print_comparison(best)
            elif self.as_lines:
                self._print_lines(text, trees)
            else:
                _print_table(best.columns, self.posterior, scale)
            self._print_answer(best)
            self._print_status(best, count)
        return _VERDICTS.get(best.answer or ("no" if best.unbounded else best.status))

    def _print_lines(self, text: str, trees: bool) -> None:
        headings = ["string", "weight"] + ["posterior"] * self.posterior + ["tree"] * trees
        output.write_rows(text, headings if headings != self._headings else ())
        if text:
            self._headings[:] = headings

    def _print_answer(self, best: BestStrings) -> None:
        if best.note:
            output.print_note(f"note: {best.note}", "yellow")
        if best.answer:
            sentences = {
                "yes": "a string weighs",
                "no": "no string weighs",
                "unknown": "no string was found that weighs",
            }
            output.print_note(f"{best.answer}: {sentences[best.answer]} at least {self.threshold}", "bold")
        if best.near_miss:
            string, weight = best.near_miss
            output.print_note(
                f"note: {output.shortened(string) or 'ε'} misses the threshold by rounding alone: "
                f"it weighs about {weight.text(JSON_DIGITS)}; lower the threshold a little to include it",
                "yellow",
            )

    def _print_status(self, best: BestStrings, count: int) -> None:
        """In a pipe, a plain proof goes without saying."""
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
            settled = "proved" if best.basis == "real" else "certain up to rounding"
            lead = f"{best.proved_results:,} of {count:,} results are {settled}, counting from the best"
            output.print_note(f"unproved: {best.reason}; {lead}; {bound}", "yellow")
        elif not count and not best.answer:
            output.print_note(f"{best.status}: every string within the limits weighs 0")
        elif self.alone and output.on_terminal():
            reach = "all lengths" if best.all_lengths or not self.limited else "the lengths allowed"
            caveat = "" if best.all_lengths or not self.limited else "; longer strings may weigh more"
            basis = "" if best.basis == "real" else ", in floating point and without proof"
            output.print_note(f"{best.status} for {reach}{basis}{caveat}", "green")


def _has_trees(results: ResultColumns) -> bool:
    return any(results.trees or ())


def _extras(results: ResultColumns, posterior: bool) -> output.Columns:
    extras: dict[str, Sequence[Any]] = {}
    if posterior:
        extras["posterior"] = results.posteriors or [None] * len(results)
    if results.trees and _has_trees(results):
        extras["tree"] = results.trees
    return extras


def lines_of(results: ResultColumns, posterior: bool) -> str:
    """A line for each result: its string and weight, and its posterior and tree if it has them."""
    return "\n".join([*output.plain_lines(results.strings, results.weights, _extras(results, posterior)), ""])


def _json_of(results: ResultColumns, posterior: bool) -> str:
    quote = cache(encode_basestring)
    symbols = (f"[{', '.join(map(quote, names))}]" for names in results.symbols)
    extras = _extras(results, posterior)
    return ", ".join(output.json_lines(results.strings, results.weights, extras, symbols=symbols))


def _other_fields(best: BestStrings) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "proved_results": best.proved_results,
        "prefix": best.prefix,
        "upper_bound": best.upper_bound,
        "all_lengths": best.all_lengths,
        "nodes": best.nodes,
    }
    extras: dict[str, Any] = {
        "basis": best.basis != "real" and best.basis,
        "answer": best.answer,
        "near_miss": best.near_miss and _string_fields(*best.near_miss, best.near_miss.symbols),
        "unbounded": best.unbounded and best.unbounded._asdict() | {"symbols": best.unbounded.symbols},
        "reason": best.reason,
        "note": best.note,
        "compare": [_rival_fields(rival) for rival in best.rivals],
    }
    return fields | {name: value for name, value in extras.items() if value}


def _string_fields(
    string: str | None, weight: Weight | None, symbols: Sequence[str] | None
) -> dict[str, Any]:
    if string is None or weight is None:
        return dict.fromkeys(["string", "weight", "log_weight", "symbols"])
    return output.weight_fields(string, weight) | {"symbols": symbols}


def _rival_fields(rival: Rival) -> dict[str, Any]:
    fields = {"method": rival.method} | _string_fields(rival.string, rival.weight, rival.symbols)
    return fields | ({"note": rival.note} if rival.note else {}) | {"missed": rival.missed}


def _print_table(results: ResultColumns, posterior: bool, scale: str) -> None:
    """A terminal also gets each string's length, and its logarithm on the scale of the model's spec."""
    title, unit = _LOGARITHMS.get(scale, ("log weight", 1.0))
    columns: dict[str, Sequence[Any]] = {
        "string": list(map(output.shown, results.strings)),
        "length": list(map(len, results.symbols)),
        "weight": results.weights,
        title: [f"{unit * log + 0.0:.6g}" for log in results.weights.logs().tolist()],
    }
    if posterior:
        columns["posterior"] = [found.posterior and found.posterior.text(6) for found in results]
    if results:
        output.print_table(list(columns), zip(*columns.values(), strict=True))
    if _has_trees(results):  # a tree is too wide for a column
        output.write_lines(["", *(output.cell(found.tree) for found in results)])


def _print_comparison(best: BestStrings) -> None:
    rows: list[tuple[Any, ...]] = [
        (
            "exact" if best.basis == "real" else "exhaustive",
            output.shown(found.string),
            found.weight,
            f"posterior {found.posterior.text(6)}" if found.posterior else "",
        )
        for found in best.results
    ]
    for rival in best.rivals:
        note = rival.note
        if rival.weight is not None and best.results:
            top = best.results[0]
            note = (
                "the best"
                if rival.symbols == top.symbols
                else f"{(rival.weight / top.weight).text(3)} of the best"
            )
        rows.append(
            (rival.method, None if rival.string is None else output.shown(rival.string), rival.weight, note)
        )
    output.print_table(["search", "string", "weight", ""], rows)


def print_search_errors(errors: "rnnwa.SearchErrors", as_json: bool) -> None:
    """A table on a terminal, and otherwise notes, so that a pipe has the same form for every search."""
    rows = [
        (
            method,
            f"{errors.missed[method]:,}",
            f"{judged:,}",
            f"{errors.missed[method] / judged:.1%}" if judged else "-",
        )
        for method, judged in errors.judged.items()
    ]
    if rows and output.on_terminal() and not as_json:
        print()
        output.print_table(["search", "missed", "of", "search errors"], rows)
        return
    for method, missed, judged, share in rows:
        output.print_note(f"{method} missed the best string in {missed} of {judged} searches ({share})")
