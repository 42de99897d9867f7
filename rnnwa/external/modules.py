"""A PyTorch module from (batch, time) tokens to (batch, time, tokens) logits, as a predictor.

Precondition: the logits at a position depend only on that row's tokens up to it. `check_causal` tests this.
A model of the transformers library goes on from its cache: keys and values, or a state such as Mamba's.
"""

import copy
import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch

from rnnwa.alphabet import Alphabet, Strings
from rnnwa.budget import Budget
from rnnwa.errors import InputError, quoted
from rnnwa.external.model import Output, Predictor, log_sum_exp
from rnnwa.external.operations import require_only_layers
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats
from rnnwa.supervision import forbid_forks

_BATCH_LOGITS = 1 << 22
"""How many logits one step makes. About 80 rows of a large vocabulary use a processor's full speed."""
_PASS_LOGITS = 1 << 24
"""How many logits a pass over several whole strings makes."""
_LONGEST_PASS_LOGITS = 1 << 28
_TRIAL_LENGTH = 48
_CONTEXT_KEYS = ("max_position_embeddings", "max_seq_len", "max_target_positions")
_CACHE_NAMES = ("cache", "past_key_values", "cache_params")


@cache
def keep_forks_safe() -> None:
    """Call this before PyTorch computes. A forked child would wait for threads that it does not have."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def moved(module: Any, device: str) -> Any:
    try:
        torch.zeros(1, device=device).item()
        return module.to(device)
    except (RuntimeError, AssertionError, ImportError) as error:  # each kind of device fails in its own way
        raise InputError(f"PyTorch cannot use the device {quoted(device)}: {gist(error)}") from None


def context_of(config: Any) -> int | None:
    """How many tokens a model of the transformers library can read after its start token."""
    text = config.get_text_config() if hasattr(config, "get_text_config") else None
    return next((size - 1 for key in _CONTEXT_KEYS if (size := getattr(text, key, None) or 0) > 0), None)


def gist(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:240] or type(error).__name__


class ModulePredictor(Predictor):
    """The module's tokens are the alphabet's symbols in order, with the token `end` put in at its place."""

    def __init__(
        self,
        load: Callable[[], Any],
        alphabet: Alphabet,
        start: int,
        end: int,
        forward: Callable[[Any], Any] | None = None,
    ) -> None:
        """`load` gives the module, and is called in the process that first needs it."""
        self._load, self.alphabet, self._start, self._end, self._forward = load, alphabet, start, end, forward
        self._width = len(alphabet) + 1
        self._tokens = np.append(np.delete(np.arange(self._width), end), end)
        """The token in each column of an `Output`."""
        self.batch = max(16, min(self.batch, _BATCH_LOGITS // self._width))

    @cached_property
    def module(self) -> Any:
        keep_forks_safe()
        module = self._load()
        if module is not None and any(weights.device.type != "cpu" for weights in module.parameters()):
            forbid_forks()
        return module

    @cached_property
    def _parts(self) -> list[Any]:
        return [] if self.module is None else list(self.module.modules())

    @cached_property
    def _weights(self) -> Any:
        """A tensor of the module's type and device."""
        weights = [] if self.module is None else self.module.parameters()
        return next((each for each in weights if each.is_floating_point()), torch.zeros(0))

    @cached_property
    def _keywords(self) -> Mapping[str, Any]:
        """The arguments of a model of the transformers library. Any other module is given only tokens."""
        if self._forward is None and hasattr(self.module, "generation_config"):
            return inspect.signature(self.module.forward).parameters
        return {}

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Turn dropout and gradients off, and leave the module in the mode that its owner chose."""
        training = [part for part in self._parts if part.training]
        try:
            for part in training:
                part.training = False
            with torch.no_grad():
                yield
        finally:
            for part in training:
                part.training = True

    def _call(self, tokens: Indices, last: bool = False, name: str = "", past: Any = None) -> tuple[Any, Any]:
        """The logits at every position or at the last, and the cache if `name` says what it is called."""
        keywords = {"use_cache": bool(name), "logits_to_keep": int(last), name: past}
        keywords = {key: value for key, value in keywords.items() if key in self._keywords}
        with self._evaluating():
            call = self._forward or self.module
            result = call(torch.tensor(tokens, device=self._weights.device), **keywords)
        logits = getattr(
            result, "logits", result[0] if isinstance(result, tuple | list) and result else result
        )
        if not isinstance(logits, torch.Tensor) or not logits.is_floating_point():
            raise InputError(f"the module must give a tensor of logits, but gave {result!r:.60}; {_WRAP}")
        shapes = [(*tokens.shape, self._width), (len(tokens), 1, self._width)][: 1 + bool(last and keywords)]
        if logits.shape not in shapes:
            raise InputError(
                f"for tokens of shape {tokens.shape} the module gave logits of shape {tuple(logits.shape)}, "
                f"but must give {shapes[0]}; list every token, or {_WRAP}"
            )
        logits = logits[:, -1:] if last else logits
        logits = logits.cpu() if logits.dtype == torch.float64 else logits.float().cpu()
        return logits.numpy(), getattr(result, name, None)

    def _input(self, prefixes: Indices) -> Indices:
        return np.column_stack([np.full(len(prefixes), self._start), self._tokens[prefixes]])

    def _normalisers(self, logits: Any, prefix: Callable[[int], Indices]) -> Floats:
        """For (rows, tokens) logits. `prefix` gives what a row has read, for an error."""
        normalisers = log_sum_exp(logits)
        if len(faulty := np.flatnonzero(~np.isfinite(normalisers))):
            raise self.fault(prefix(faulty[0]), "holds NaN or +inf, or is -inf for every token")
        return normalisers

    def _output(self, logits: Any, prefixes: Indices, past: Any) -> Output:
        last, end = logits[:, -1], self._end
        ordered = np.concatenate([last[:, :end], last[:, end + 1 :], last[:, end : end + 1]], axis=1)
        return Output(
            ordered,
            self._normalisers(ordered, prefixes.__getitem__),
            None if past is None else (past, prefixes),
        )

    def predict(self, prefixes: Indices) -> Output:
        logits, past = self._call(self._input(prefixes), True, self._cache[0])
        return self._output(logits, prefixes, past)

    def step(self, cache: Any, rows: Indices, symbols: Indices) -> Output:
        past, prefixes = cache
        logits, past = self._call(self._tokens[symbols, None], True, self._cache[0], _rows_of(past, rows))
        return self._output(logits, np.column_stack([prefixes[rows], symbols]), past)

    def read(self, string: Indices, known: int) -> tuple[float, Output]:
        logits, past = self._call(self._input(string[None]), False, self._cache[0])
        return self._logs(logits[0], string)[known:-1].sum(), self._output(logits, string[None], past)

    def _logs(self, logits: Any, string: Indices) -> Floats:
        """The log-probability of each symbol of a string and then of its end, from a pass over it."""
        chosen = logits[np.arange(len(string) + 1), self._tokens[np.append(string, -1)]]
        logs: Floats = chosen - self._normalisers(logits[: len(chosen)], lambda length: string[:length])
        return logs

    def log_weights(self, strings: Strings, budget: Budget) -> Floats | None:
        """Strings of like length share a pass. What pads one on the right cannot change its logits."""
        longest = int(strings.lengths.max(initial=0))
        if (longest + 1) * self._width > _LONGEST_PASS_LOGITS and self.caches:
            return None
        logs, waiting = np.zeros(len(strings)), np.argsort(-strings.lengths, kind="stable")
        while len(waiting):
            budget.check()
            length = int(strings.lengths[waiting[0]])
            size = max(1, _PASS_LOGITS // max(self._width, 1024) // (length + 1))
            members, waiting = waiting[:size], waiting[size:]
            padded = np.zeros((len(members), length), np.int64)
            padded[np.arange(length) < strings.lengths[members, None]] = strings.take(members).symbols
            for member, logits in zip(members, self._call(self._input(padded))[0], strict=True):
                logs[member] = self._logs(logits, strings.symbols_of(member)).sum()
        return logs

    def along(self, strings: Indices) -> Floats:
        """(batch, length + 1, symbols + 1): the log-probabilities after every prefix of some strings."""
        logits = self._call(self._input(strings))[0][..., self._tokens]
        for rows, string in zip(logits, strings, strict=True):
            self._logs(rows[:, np.argsort(self._tokens)], string)
        logs: Floats = logits - log_sum_exp(logits)[..., None]
        return logs

    def agree(self, first: Floats, second: Floats, drift: Floats | float = 0) -> bool:
        """Whether two sets of log-probabilities differ by no more than the module's rounding explains.

        `drift` is how far rounding in single precision is known to move them.
        """
        unit = torch.finfo(self._weights.dtype).eps
        tolerance = min(256 * unit + 1e-10, 0.05)
        amplified = 32 * drift * min(1, unit / torch.finfo(torch.float32).eps)
        return bool(np.allclose(first, second, tolerance, tolerance + amplified))

    def random_strings(self, count: int, length: int) -> Indices:
        strings: Indices = np.random.default_rng(0).integers(len(self.alphabet), size=(count, length))
        return strings

    def trial_strings(self, longest: int | None) -> Indices:
        """Random strings. They hold the first and the last symbols, where the special tokens usually are."""
        count = max(4, min(32, _PASS_LOGITS // (_TRIAL_LENGTH * self._width)))
        strings = self.random_strings(count, min(_TRIAL_LENGTH, longest or _TRIAL_LENGTH))
        edges = np.arange(-8, 8)[: strings.shape[1]] % len(self.alphabet)
        strings[0, : len(edges)] = edges
        return strings

    def check_causal(self, longest: int | None) -> None:
        strings = self.random_strings(3, min(4, longest or 4))
        try:
            together = self.along(strings)
        except (TypeError, IndexError, RuntimeError) as error:
            raise InputError(f"the module fails on random tokens ({gist(error)}); {_WRAP}") from error
        for row, length in enumerate([0, 1, strings.shape[1]]):
            if not self.agree(self.along(strings[row : row + 1, :length]), together[row, : length + 1]):
                raise InputError(
                    "this is not a causal language model: its logits at a position change with later tokens, "
                    "with the other rows of the batch, or from one call to the next"
                )

    def check_operations(self, strings: Indices) -> None:
        tokens = torch.tensor(self._input(strings), device=self._weights.device)
        with self._evaluating():
            require_only_layers(lambda: (self._forward or self.module)(tokens))

    # The cache

    @cached_property
    def _cache(self) -> tuple[str, int, int]:
        """The name of the cache's argument, and its bytes for each row and for each token of a row.

        Architectures vary, so a cache is used only if two steps from it give what a whole pass does.
        """
        name = next((name for name in _CACHE_NAMES if name in self._keywords), "")
        if name:
            tokens, rows = self._input(self.random_strings(2, 2)), np.array([1, 0, 1])
            with suppress(AttributeError, TypeError, ValueError, IndexError, RuntimeError):
                expected, past = self._call(tokens, True)[0], self._call(tokens[:, :-1], True, name)[1]
                steps = [self._call(tokens[rows, -1:], True, name, _rows_of(past, rows)) for _ in range(2)]
                expected = expected[rows] - log_sum_exp(expected[rows])[..., None]
                if all(self.agree(logits - log_sum_exp(logits)[..., None], expected) for logits, _ in steps):
                    before, after = _bytes(past) // 2, _bytes(steps[0][1]) // 3
                    return name, before, max(0, after - before)
        return "", 0, 0

    @property
    def caches(self) -> bool:
        return bool(self._cache[0])

    def longest_read(self) -> float:
        return _LONGEST_PASS_LOGITS // self._width if self.caches else np.inf

    def row_bytes(self, length: int) -> int:
        name, fixed, each = self._cache
        return 4 * self._width + fixed + each * length if name else 4 * max(self._width, 1024) * (length + 1)


_WRAP = "pass `forward=` a function from (batch, time) tokens to (batch, time, tokens) logits"


def _tensors(part: Any, depth: int = 6) -> Iterator[Any]:
    """The tensors in a cache, apart from its counters."""
    if isinstance(part, torch.Tensor):
        yield from [part] * (part.ndim > 0)
    elif depth:
        members = part if isinstance(part, list | tuple | dict) else getattr(part, "__dict__", ())
        for member in members.values() if isinstance(members, Mapping) else members:
            yield from _tensors(member, depth - 1)


def _bytes(past: Any) -> int:
    return sum(tensor.nbytes for tensor in _tensors(past))


def _rows_of(past: Any, rows: Indices) -> Any:
    """A cache of some rows of another. A step changes its cache, and `reorder_cache` makes new tensors."""
    chosen = copy.deepcopy(past, {id(tensor): tensor for tensor in _tensors(past)})
    chosen.reorder_cache(torch.tensor(rows))
    return chosen
