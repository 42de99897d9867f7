"""The commands `import` and `export`. To add a format, name its function in one of the two groups."""

from rnnwa.cli import ctc, exports, grammars, imports, torch
from rnnwa.cli.help import group

import_group = group(
    "Turn another tool's file into a spec.\n\nExample: `rnnwa import att lattice.txt -o lattice.yaml`",
    att=imports.import_att,
    hfst=imports.import_hfst,
    kaldi=imports.import_kaldi,
    k2=imports.import_k2,
    arpa=imports.import_arpa,
    torch=torch.import_torch,
    ctc=ctc.import_ctc,
    transformers=torch.import_transformers,
    pcfg=grammars.import_pcfg,
    pautomac=imports.import_pautomac,
)

export_group = group(
    "Turn a spec into another tool's file.\n\nExample: `rnnwa export dot specs/two-paths.yaml`",
    att=exports.export_att,
    hfst=exports.export_hfst,
    torch=torch.export_torch,
    pcfg=grammars.export_pcfg,
    pautomac=exports.export_pautomac,
    dot=exports.export_dot,
)
