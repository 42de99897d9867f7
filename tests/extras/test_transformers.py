"""Tiny random models of several architectures, and distilgpt2, against the library's own forward pass."""

import itertools
import json
import math
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import rnnwa
from rnnwa.external import model as external

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.5, "bos_token_id": 0}
HEADS = {"num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 16}
CONFIGS = {
    "gpt2": {"num_attention_heads": 2, "max_position_embeddings": 24},
    "llama": HEADS,
    "mistral": HEADS | {"sliding_window": 2},
    "mamba": {"state_size": 4},
}
PIECES = [b"<s>", b"a", b"b", b"ab", b"\xc3", b"\xa9", b"\xc3\xa9"]


def byte_level():
    """Each byte of a piece is one character in the tokenizer's names, and here it is Latin-1's."""
    vocabulary = {piece.decode("latin-1"): number for number, piece in enumerate(PIECES)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [("a", "b"), ("Ã", "©")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="<s>")


def saved(folder, architecture, tokenizer=None, auto=transformers.AutoModelForCausalLM):
    torch.manual_seed(0)
    tokenizer = tokenizer or byte_level()
    sizes = SIZES | {"eos_token_id": 0, "pad_token_id": None} | CONFIGS.get(architecture, HEADS)
    module = auto.from_config(
        transformers.AutoConfig.for_model(architecture, vocab_size=len(tokenizer), **sizes)
    )
    module.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return module.eval()


def log_weight(module, ids, start=0, end=0):
    with torch.no_grad():
        logs = module(torch.tensor([[start, *ids]]), use_cache=False).logits[0].double().log_softmax(-1)
    return logs[range(len(ids) + 1), [*ids, end]].sum().item()


def up_to(length):
    return [ids for count in range(length + 1) for ids in itertools.product(range(1, 7), repeat=count)]


def text(ids):
    return b"".join(PIECES[number] for number in ids).decode(errors="replace")


@pytest.mark.parametrize("architecture", CONFIGS)
def test_a_search_from_the_cache_agrees_with_brute_force(architecture, tmp_path, monkeypatch):
    module, prefix = saved(tmp_path, architecture), (2,) * 12
    model = rnnwa.import_transformers(tmp_path)
    assert model.core.predictor.caches
    expected = sorted(
        ((log_weight(module, prefix + ids), text(prefix + ids)) for ids in up_to(3)), reverse=True
    )
    for kept, step in [(10**9, 10**9), (1, 20_000)]:
        monkeypatch.setattr(external, "KEPT_BYTES", kept)
        monkeypatch.setattr(external, "STEP_BYTES", step)
        best = model.best_strings(30, prefix=text(prefix), max_len=15)
        assert best.status == "exhaustive"
        assert [found.weight.log for found in best.results] == pytest.approx(
            [w for w, _ in expected[:30]], 1e-5
        )
        assert [found.string for found in best.results[:5]] == [string for _, string in expected[:5]]


@pytest.mark.parametrize("architecture", ["gpt2", "mamba"])
def test_whole_strings_take_one_pass(architecture, tmp_path):
    module = saved(tmp_path, architecture)
    model, passes = rnnwa.import_transformers(tmp_path, end="b"), []
    assert model.symbols == ("<s>", "a", "ab", "<0xC3>", "<0xA9>", "é")
    model.core.predictor.module.register_forward_hook(lambda *_: passes.append(1))
    logs = model.weights(["", "aabé", ["<0xC3>", "<0xA9>"]]).logs()
    assert list(logs) == pytest.approx(
        [log_weight(module, ids, end=2) for ids in [[], [1, 3, 6], [4, 5]]], 1e-5
    )
    assert len(passes) == 1
    with pytest.raises(rnnwa.InputError, match="ends a string"):
        model.weight("b")


def test_a_long_string_goes_on_from_the_cache(tmp_path, monkeypatch):
    module = saved(tmp_path, "mamba")
    monkeypatch.setattr("rnnwa.external.modules._LONGEST_PASS_LOGITS", 70)
    found = rnnwa.import_transformers(tmp_path).weight("b" * 40).log
    assert found == pytest.approx(log_weight(module, [2] * 40), 1e-5)


def test_the_mass_of_a_text_sums_its_tokenisations(tmp_path):
    module = saved(tmp_path, "gpt2")
    spellings = [ids for ids in up_to(4) if text(ids) == "abé"]
    expected = sum(math.exp(log_weight(module, ids)) for ids in spellings)
    mass = rnnwa.import_transformers(tmp_path).mass(match="abé")
    assert (len(spellings), mass.basis, mass.exact) == (4, "floating-point", None)
    assert [float(mass.lower), float(mass.upper)] == pytest.approx([expected] * 2, 1e-4)


def test_a_tokenizer_that_drops_the_first_space_and_falls_back_on_bytes(tmp_path):
    names = ["<s>", "▁", "a", "▁a", "<0x61>", "<0xC3>", "<0xA9>", "<unk>"]
    vocabulary = {name: number for number, name in enumerate(names)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [("▁", "a")], unk_token="<unk>", byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence(steps)
    wrapped = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<s>", unk_token="<unk>"
    )
    saved(tmp_path, "llama", wrapped)
    alphabet = rnnwa.import_transformers(tmp_path).core.alphabet
    assert alphabet.split("a aé") == [" a", " a", "<0xC3>", "<0xA9>"]
    assert alphabet.join(alphabet.parse("a aé")) == "a aé"
    with pytest.raises(rnnwa.InputError, match="does not know"):
        alphabet.parse("z")


def test_the_command_line(cli):
    module = saved("model", "gpt2")
    assert cli("import transformers model -o m.yaml").status == 0
    weight = cli("eval m.yaml aba --device cpu --json").json["log_weight"]
    assert float(weight) == pytest.approx(log_weight(module, [3, 1]), 1e-5)
    assert cli("consistency m.yaml --timeout 1 --tolerance 1/2 --json").json["verdict"] == "unknown"
    assert len(cli("sample m.yaml -n 20 --seed 0 --json").lines) == 20
    for line, message in [
        ("eval m.yaml a --device nowhere", "cannot use the device 'nowhere'"),
        ("eval m.yaml a --exact", "floating-point"),
        ("eval m.yaml a --digits 20", "floating-point"),
        (f"eval m.yaml {'b' * 24}", "context of 23"),
        ("consistency m.yaml --certificate c.json", "certificate"),
        ("import transformers model --end bb", "splits it into"),
        ("import transformers ./nowhere", "no folder"),
    ]:
        outcome = cli(line)
        assert (outcome.status, message in outcome.err) == (2, True), outcome.err


def test_commands_that_fork(tmp_path):
    saved(tmp_path, "mamba")
    rnnwa.import_transformers(tmp_path).save(tmp_path / "m.yaml")
    command = [Path(sys.executable).with_name("rnnwa"), "best-string", tmp_path / "m.yaml", "--file", "-"]
    command += ["--max-new", "2", "--jobs", "2", "--json"]
    done = subprocess.run(
        command, input="a\nb\nab\n", capture_output=True, text=True, check=True, timeout=300
    )
    assert [json.loads(line)["status"] for line in done.stdout.splitlines()] == ["exhaustive"] * 3


def test_what_is_no_causal_model_is_refused(tmp_path):
    saved(tmp_path / "masked", "bert", auto=transformers.AutoModelForMaskedLM)
    saved(tmp_path / "headless", "llama", auto=transformers.AutoModel)
    saved(tmp_path / "mute", "gpt2")
    for file in (tmp_path / "mute").glob("tokenizer*"):
        file.unlink()
    for folder, message in {"masked": "not a causal", "headless": "lm_head", "mute": "tokenizer"}.items():
        with pytest.raises(rnnwa.InputError, match=message):
            rnnwa.import_transformers(tmp_path / folder)


def test_a_models_own_code_is_not_run(tmp_path):
    config = {"model_type": "custom-model", "auto_map": {"AutoConfig": "custom.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n")
    with pytest.raises(rnnwa.InputError, match="never runs"):
        rnnwa.import_transformers(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_distilgpt2():
    name = "distilbert/distilgpt2"
    try:
        module = transformers.AutoModelForCausalLM.from_pretrained(name).eval()
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")
    model, prefix = rnnwa.import_transformers(name, end="."), "The most important thing in life is"
    assert len(model.describe()["revision"]) == 40
    best = model.best_strings(prefix=prefix, min_new=2, timeout=None)
    assert best.status == "exhaustive"
    for string in (best.results[0].string, " naïve 日本語 🙂\n"):
        expected = log_weight(
            module, tokenizer.encode(string), tokenizer.bos_token_id, *tokenizer.encode(".")
        )
        assert model.weight(string).log == pytest.approx(expected, 1e-5)
        assert model.core.alphabet.join(model.core.alphabet.parse(string)) == string
    assert best.results[0].weight.log == pytest.approx(model.weight(best.results[0].string).log, 1e-5)
