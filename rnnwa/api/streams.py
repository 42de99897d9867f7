"""Streams of specs: many named models in one file or pipe, which are read and answered one by one."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic

import rnnwa
from rnnwa.api.boundary import Timeout, budget_of, spec_of
from rnnwa.budget import DEFAULT_SECONDS
from rnnwa.errors import InputError, Location
from rnnwa.files import PathLike
from rnnwa.spec.documents import SpecText, read_documents
from rnnwa.spec.kinds import model_of
from rnnwa.spec.reading import Overrides, read_root
from rnnwa.spec.records import Spec
from rnnwa.supervision import Item, Job, Result, Start


@dataclass(frozen=True)
class Answer(Generic[Result]):
    """The result or the error for one spec or prompt of many. The others are answered even if it fails."""

    name: str
    """The prompt, or the spec's `name`. A spec that has none is called by its place, from 1."""
    outcome: Result | InputError

    @property
    def error(self) -> InputError | None:
        return self.outcome if isinstance(self.outcome, InputError) else None

    @property
    def result(self) -> Result:
        """The result. If there is an `error`, this raises it."""
        if isinstance(self.outcome, InputError):
            raise self.outcome
        return self.outcome


def load_document(document: SpecText, parameters: Overrides | None = None) -> rnnwa.Model:
    """The model of one of the documents that `read_documents` gives."""
    spec = read_root(document.parse(), parameters, document.folder)
    return rnnwa.Model(
        model_of(spec, Location(document.location.file) if document.number == 1 else document.location)
    )


def load_all(path: PathLike, parameters: Overrides | None = None) -> Iterator[rnnwa.Model]:
    """The models of a stream of specs, one at a time."""
    return (load_document(document, parameters) for document in read_documents(path))


def save_all(models: Iterable[rnnwa.Model], path: PathLike) -> None:
    """Write models as one stream of specs, in constant memory. A failure leaves an old file whole."""
    from rnnwa.spec.writing import write_specs

    write_specs(map(spec_of, models), path)


def map_specs(
    question: Callable[..., Result],
    specs: PathLike | Iterable[SpecText | rnnwa.Model],
    parameters: Overrides | None = None,
    *,
    jobs: int | None = None,
    timeout: float | None = DEFAULT_SECONDS,
    total_timeout: Timeout = None,
) -> Iterator[Answer[Result]]:
    """`question(model, timeout=...)` for each spec of a stream, or each model, in order and on all cores.

    `timeout` is for each model. If `total_timeout` runs out, the stream of answers ends early.
    A worker that overruns is killed, and gives what the function that got `timeout` had reached by then.
    """

    def job(spec: SpecText | Spec, start: Start) -> Result:
        model = load_document(spec, parameters) if isinstance(spec, SpecText) else rnnwa.Model(model_of(spec))
        return question(model, timeout=start())

    def items() -> Iterator[tuple[str, Location | None, SpecText | Spec]]:
        given = read_documents(specs) if isinstance(specs, str | os.PathLike) else specs
        for number, source in enumerate(given, 1):
            if isinstance(source, SpecText):
                yield source.name or str(number), source.location, source
            else:
                yield spec_of(source).name or str(number), None, spec_of(source)

    return answers(job, items(), jobs, timeout, total_timeout)


def answers(
    job: Job[Item, Result],
    items: Iterable[tuple[str, Location | None, Item]],
    jobs: int | None,
    timeout: float | None,
    total_timeout: Timeout,
) -> Iterator[Answer[Result]]:
    """The job's answer for each item, which comes with its name and the place of its errors."""
    from rnnwa.parallel import ordered_map, worker_count

    budget_of(timeout)  # refuses a negative one
    labelled = (((name, location), item) for name, location, item in items)
    seconds = math.inf if timeout is None else timeout
    outcomes = ordered_map(job, labelled, worker_count(jobs), seconds, budget_of(total_timeout))
    return (_answer(name, location, outcome) for (name, location), outcome in outcomes)


def _answer(name: str, location: Location | None, outcome: Result | InputError) -> Answer[Result]:
    """A fault in the options is raised, since every other item would repeat it."""
    if not isinstance(outcome, InputError):
        return Answer(name, outcome)
    if outcome.in_options:
        raise outcome
    return Answer(name, outcome.at(location))
