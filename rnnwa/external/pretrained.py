"""Causal language models of the transformers library, from the Hugging Face Hub or a folder.

No code that comes with a model is ever run. The weights are loaded only by the process that computes with
them: commands fork, and neither PyTorch's threads nor a GPU survive that.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rnnwa.errors import InputError, quoted
from rnnwa.external.model import BlackBox
from rnnwa.external.spec import TransformersSpec
from rnnwa.external.tokens import Tokens

try:
    import torch
    import transformers
except ImportError:
    raise InputError(
        "this model needs the transformers library and PyTorch; run `pip install 'rnnwa[transformers]'`"
    ) from None

from rnnwa.external.modules import ModulePredictor, context_of, gist, moved

_COMMIT = re.compile(r"[0-9a-f]{40}")


class Pretrained(BlackBox):
    spec: TransformersSpec
    predictor: ModulePredictor

    def __init__(self, spec: TransformersSpec) -> None:
        self.spec, self._device = spec, os.environ.get("RNNWA_DEVICE") or "cpu"
        if spec.model.startswith(("/", ".", "~")) and not Path(spec.model).is_dir():
            raise InputError(f"there is no folder {spec.model}; name one that `save_pretrained` wrote")
        config = self._fetch(transformers.AutoConfig)
        models = transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        if type(config) not in models or config.is_encoder_decoder:
            raise InputError(
                f"{quoted(spec.model)} is a {config.model_type} model, not a causal language model"
            )
        models[type(config)]  # this imports its code once, and not in every child process
        text = config.get_text_config()
        tokenizer = self._fetch(transformers.AutoTokenizer)
        tokens = Tokens(tokenizer, text.vocab_size)
        eos = _token(tokens, None, [tokenizer.eos_token_id, getattr(text, "eos_token_id", None)])
        start = _token(tokens, spec.start, [tokenizer.bos_token_id, getattr(text, "bos_token_id", None), eos])
        end = _token(tokens, spec.end, [eos])
        if start is None or end is None:
            role = "end" if end is None else "start"
            raise InputError(f"the tokenizer has no {role} token; name one with --{role}")
        self.spec = replace(spec, start=tokens.names[start], end=tokens.names[end])
        predictor = ModulePredictor(self._load, tokens.alphabet(end), start, end)
        super().__init__(predictor, context_of(config), tokens.names[end])

    def use_device(self, device: str) -> None:
        self._device = device

    def _load(self) -> Any:
        # A processor is slow in half precision, and its rounding errors would be large.
        dtype = torch.float32 if self._device == "cpu" else "auto"
        module, report = self._fetch(transformers.AutoModelForCausalLM, dtype=dtype, output_loading_info=True)
        if missing := sorted(report["missing_keys"]):
            raise InputError(
                f"{quoted(self.spec.model)} lacks the weights {quoted(missing[0])}, which would be "
                "random; it was not saved as a causal language model"
            )
        return moved(module, self._device)

    def _fetch(self, loader: Any, **keywords: Any) -> Any:
        """A commit that has been downloaded cannot change, so it is read without asking the Hub."""
        name, revision = self.spec.model, self.spec.revision

        def fetch(local: bool) -> Any:
            part = loader.from_pretrained(
                name, revision=revision, trust_remote_code=False, local_files_only=local, **keywords
            )
            # Where its files are missing, the library makes a tokenizer of the special tokens alone.
            if loader is transformers.AutoTokenizer and len(part) <= len(part.added_tokens_decoder) + 1:
                raise InputError(f"{quoted(name)} has no tokenizer; save one beside the model")
            return part

        with _quiet():
            if _COMMIT.fullmatch(revision or ""):
                with suppress(Exception):
                    return fetch(True)
            try:
                return fetch(False)
            except (InputError, MemoryError):
                raise
            except Exception as error:  # the libraries raise errors of every kind
                raise _not_loaded(name, error) from None


def imported(spec: TransformersSpec, device: str | None) -> Pretrained:
    """The model, with a spec that names one commit or an absolute path. It is loaded and tried."""
    if Path(spec.model).is_dir():
        if spec.revision is not None:
            raise InputError("a folder has no revisions; leave out --revision")
        spec = replace(spec, model=str(Path(spec.model).resolve()))
    elif not spec.model.startswith(("/", ".", "~")):
        spec = replace(spec, revision=_commit(spec))
    model = Pretrained(spec)
    if device is not None:
        model.use_device(device)
    model.predictor.check_causal(model.longest)
    return model


def _commit(spec: TransformersSpec) -> str:
    """The Hub's cache keeps a commit's files in a folder that is named after it."""
    try:
        with _quiet():
            file = transformers.utils.cached_file(spec.model, "config.json", revision=spec.revision)
        return Path(file).parent.name
    except Exception as error:  # the libraries raise errors of every kind
        raise _not_loaded(spec.model, error) from None


def _token(tokens: Tokens, given: str | None, defaults: list[Any]) -> int | None:
    if given is not None:
        return tokens.number(given)
    return next((row for row in defaults if isinstance(row, int) and 0 <= row < len(tokens.names)), None)


def _not_loaded(name: str, error: Exception) -> InputError:
    if "trust_remote_code" in str(error):
        return InputError(
            f"{quoted(name)} comes with code of its own, which rnnwa never runs; if you trust it, load the "
            "model in Python and give it to `rnnwa.from_torch`"
        )
    advice = "check its name and the network, or download it elsewhere and import its folder"
    if Path(name).is_dir():
        advice = "the folder must hold a model and its tokenizer, as `save_pretrained` writes them"
    return InputError(f"the model {quoted(name)} cannot be loaded ({gist(error).rstrip('.')}); {advice}")


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep the library's progress bars and advice off standard error."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
