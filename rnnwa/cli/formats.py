"""The commands `import` and `export`. To add a format, name its function in one of the two groups."""

from importlib import import_module

import typer

from rnnwa.cli.help import group


def _group(help: str, **commands: str) -> typer.Typer:
    """Each subcommand is given as `module.function` in this package."""
    places = {name: place.split(".") for name, place in commands.items()}
    return group(
        help,
        **{
            name: getattr(import_module(f"rnnwa.cli.{module}"), function)
            for name, (module, function) in places.items()
        },
    )


imports = _group(
    "Turn another tool's file into a spec.\n\nExample: `rnnwa import att lattice.txt -o lattice.yaml`",
    att="imports.import_att",
    hfst="imports.import_hfst",
    kaldi="imports.import_kaldi",
    k2="imports.import_k2",
    arpa="imports.import_arpa",
    torch="torch.import_torch",
    ctc="ctc.import_ctc",
    transformers="torch.import_transformers",
    pcfg="grammars.import_pcfg",
    pautomac="imports.import_pautomac",
)

exports = _group(
    "Turn a spec into another tool's file.\n\nExample: `rnnwa export dot specs/two-paths.yaml`",
    att="exports.export_att",
    hfst="exports.export_hfst",
    torch="torch.export_torch",
    pcfg="grammars.export_pcfg",
    pautomac="exports.export_pautomac",
    dot="exports.export_dot",
)
