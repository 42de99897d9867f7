"""The commands `import pcfg`, `export pcfg` and `parse`."""

from typing import Annotated, cast

import rnnwa
from rnnwa.cli import options, output, strings
from rnnwa.cli.imports import FileArgument, convert
from rnnwa.cli.progress import streaming


def import_pcfg(file: FileArgument, target: options.OutputOption = None) -> None:
    """Read a probabilistic grammar in NLTK's text. Its weights need not sum to 1.

    Example: `rnnwa import pcfg treebank.pcfg -o grammar.yaml`
    """
    convert(rnnwa.import_pcfg, file, target)


def export_pcfg(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """Write a grammar in NLTK's text.

    Example: `rnnwa export pcfg specs/binary-trees.yaml --set p=0.4`
    """
    rnnwa.export_pcfg(options.load(spec, settings), target or "-")


def parse(
    spec: options.SpecArgument,
    arguments: Annotated[list[str] | None, strings.argument("The strings to parse.")] = None,
    file: strings.FileOption = None,
    unknown: options.UnknownOption = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Give the best parse tree of each string under a grammar.

    The strings are the arguments, or the lines of `--file` or of standard input. A string that has no
    derivation weighs 0 and has no tree. Trees are compared in floating point, so either of two trees whose
    weights differ only by rounding may be given.

    Example: `rnnwa parse specs/binary-trees.yaml aaa`
    """
    file = strings.source(spec, arguments, file)
    model = options.load(spec, settings)
    done = 0
    with streaming("Parsing", file) as progress:
        for batch in strings.batches(model, arguments, file, unknown=unknown):
            with progress(done):
                found = batch.derivations()
            weights = rnnwa.Weights.of([best.weight if best else rnnwa.Weight.of(0.0) for best in found])
            trees = {"tree": [best and str(best.tree) for best in found]}
            lines = output.json_lines if as_json else output.plain_lines
            output.write_lines(lines(cast(list[str], batch.strings), weights, trees))
            done += len(batch)
