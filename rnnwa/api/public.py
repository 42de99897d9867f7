# ruff: noqa: F401
# mypy: implicit-reexport
"""Every name that `rnnwa` exports. To export another, import it here."""

from rnnwa.algorithms.consistency import Consistency
from rnnwa.algorithms.distance import DEFAULT_SAMPLES
from rnnwa.algorithms.distance.report import Distance, Divergence
from rnnwa.algorithms.distance.variation import Bounds
from rnnwa.algorithms.equivalence import Equivalence
from rnnwa.algorithms.extraction.sources import Fidelity
from rnnwa.algorithms.lengths import Bounded, Lengths
from rnnwa.algorithms.mass import Mass
from rnnwa.algorithms.predict import Step
from rnnwa.algorithms.rank import Rank
from rnnwa.algorithms.score import Perplexity
from rnnwa.algorithms.search.baselines import SearchErrors
from rnnwa.algorithms.search.results import BestStrings, Found, ResultColumns, Rival, Unbounded
from rnnwa.alphabet import Alphabet
from rnnwa.api.algebra import Extracted, distance, equivalent, extract, intersect, minimize, normalize
from rnnwa.api.arrays import automaton, recurrent_network
from rnnwa.api.consistency import MassReport, consistency, mass_by_length, mass_report, verify
from rnnwa.api.ctc import from_ctc, import_ctc
from rnnwa.api.feedforward import FeedForward, activations, fit, load_network
from rnnwa.api.formats import (
    export_att,
    export_dot,
    export_hfst,
    export_pautomac,
    import_arpa,
    import_att,
    import_hfst,
    import_k2,
    import_kaldi,
    import_pautomac,
)
from rnnwa.api.grammars import export_pcfg, import_pcfg, parse
from rnnwa.api.machines import (
    CompiledFormula,
    compile_formula,
    compile_machine,
    load_machine,
    load_problem,
    simulate,
)
from rnnwa.api.mass_and_rank import mass, rank
from rnnwa.api.model import Model
from rnnwa.api.outside import from_function, import_transformers
from rnnwa.api.sampling import Sample, SampleBatch, sample, stream_samples
from rnnwa.api.scoring import (
    StringBatch,
    exact_weight,
    next_symbols,
    perplexity,
    stream_weights,
    trace,
    weight,
    weight_bounds,
    weights,
)
from rnnwa.api.search import DEFAULT_BEAM, best_completions, best_strings, stream_best_strings
from rnnwa.api.specs import describe, example, examples, load, load_model_or_corpus, load_pair, loads, save
from rnnwa.api.streams import Answer, load_all, load_document, map_specs, save_all
from rnnwa.api.torch import export_torch, from_torch, import_torch
from rnnwa.api.training import train, training_choices
from rnnwa.automata.extraction import Extraction
from rnnwa.budget import Budget
from rnnwa.check.claims import Certificate, Claim
from rnnwa.check.verification import StoredCertificate, Verification
from rnnwa.errors import InputError, InputWarning, LimitError, Location
from rnnwa.formats.certificates import read_certificate
from rnnwa.model import Children, LanguageModel, StateKey, Stepper
from rnnwa.numeric.arithmetic import Arithmetic
from rnnwa.numeric.numbers import Numbers, exact_text
from rnnwa.numeric.rounding import DEFAULT_DIGITS, round_down, round_up
from rnnwa.numeric.weight import JSON_DIGITS, PLAIN_DIGITS, Weight
from rnnwa.numeric.wide import Weights
from rnnwa.recurrent.machines.formulas import Cnf
from rnnwa.recurrent.machines.halting import (
    COUNTER_NEURONS,
    DEFAULT_STEPS,
    HALTING_NEURONS,
    Simulation,
    Snapshot,
)
from rnnwa.recurrent.machines.spec import (
    CounterConfiguration,
    CounterMachine,
    TapeConfiguration,
    TuringMachine,
)
from rnnwa.spec.documents import SpecText, read_documents
from rnnwa.spec.expressions import parse_fraction
from rnnwa.supervision import SupervisedBudget
from rnnwa.training.activations import ActivationCurve
from rnnwa.training.answers import Answers, Score
from rnnwa.training.descent import Descent, Plan
from rnnwa.training.diagnostics import Explanation, GradientReport
from rnnwa.training.loop import Epoch
from rnnwa.training.run import Training
from rnnwa.trees import Derivation, Tree
