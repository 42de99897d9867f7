"""Every name that `rnnwa` exports."""

from rnnwa.algorithms.consistency import Consistency
from rnnwa.algorithms.search.results import BestStrings
from rnnwa.api.algebra import distance, equivalent, extract, minimize, normalize
from rnnwa.api.everyday import describe, mass_by_length, next_symbols, perplexity, sample, trace
from rnnwa.api.examples import example, examples
from rnnwa.api.feedforward import FeedForward, fit, load_network
from rnnwa.api.formats import (
    export_att,
    export_dot,
    export_pautomac,
    export_torch,
    import_arpa,
    import_att,
    import_pautomac,
    import_torch,
)
from rnnwa.api.machines import compile_formula, compile_machine, simulate
from rnnwa.api.mass import consistency, verify
from rnnwa.api.model import Model, load, loads
from rnnwa.api.training import train
from rnnwa.check.verification import Verification
from rnnwa.errors import InputError, InputWarning, LimitError
from rnnwa.numeric.weight import Weight
from rnnwa.numeric.weights import Weights

__all__ = [
    "BestStrings",
    "Consistency",
    "FeedForward",
    "InputError",
    "InputWarning",
    "LimitError",
    "Model",
    "Verification",
    "Weight",
    "Weights",
    "compile_formula",
    "compile_machine",
    "consistency",
    "describe",
    "distance",
    "equivalent",
    "example",
    "examples",
    "export_att",
    "export_dot",
    "export_pautomac",
    "export_torch",
    "extract",
    "fit",
    "import_arpa",
    "import_att",
    "import_pautomac",
    "import_torch",
    "load",
    "load_network",
    "loads",
    "mass_by_length",
    "minimize",
    "next_symbols",
    "normalize",
    "perplexity",
    "sample",
    "simulate",
    "trace",
    "train",
    "verify",
]
