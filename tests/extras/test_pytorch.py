"""The PyTorch importer and exporter, and live modules, against PyTorch's own forward pass."""

import argparse
import re
import warnings
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from oracles import all_strings
from safetensors.torch import load_file, save_model
from torch import nn

import rnnwa

TOKENS = ["a", "<eos>", "b"]
STRINGS = all_strings("ab", 3)


class Net(nn.Module):
    def __init__(self, cell=nn.LSTM, width=2, units=4, middle=0, tied=False, initial=(), **options):
        super().__init__()
        torch.manual_seed(0)
        self.z = nn.Embedding(3, width)
        self.rnn = cell(width, units, 2, batch_first=True, dropout=0.5, **options)
        units = options.get("proj_size", units)
        self.middle = nn.Linear(units, middle) if middle else nn.Identity()
        self.a = nn.Linear(middle or units, 3)
        if tied:
            self.a.weight = self.z.weight
        self.initial = initial
        for name in initial:
            setattr(self, name, nn.Parameter(torch.randn(2, 1, units)))
        self.double().eval()

    def forward(self, tokens):
        state = tuple(getattr(self, name).expand(-1, len(tokens), -1) for name in self.initial)
        state = state[0] if len(state) == 1 else state or None
        return self.a(self.middle(self.rnn(self.z(tokens), state)[0]))


NETS = {
    "lstm": Net,
    "gru": lambda: Net(nn.GRU),
    "tanh": lambda: Net(nn.RNN),
    "no biases": lambda: Net(bias=False),
    "tied": lambda: Net(width=3, units=3, tied=True),
    "projection": lambda: Net(middle=5),
    "tied through a projection": lambda: Net(middle=2, tied=True),
    "proj_size": lambda: Net(units=6, proj_size=4),
    "large proj_size": lambda: Net(units=64, proj_size=16),
    "initial state": lambda: Net(nn.GRU, initial=["begin"]),
    "initial cell": lambda: Net(initial=["h0", "c0"]),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("vocab").write_text("\n".join(TOKENS))


def log_weight(forward, string):
    ids = [1, *map(TOKENS.index, string), 1]
    return forward(torch.tensor([ids[:-1]]))[0].log_softmax(-1)[range(len(ids) - 1), ids[1:]].sum().item()


def assert_agrees(model, forward):
    expected = [log_weight(forward, string) for string in STRINGS]
    assert list(model.weights(STRINGS).logs()) == pytest.approx(expected, rel=1e-11)


def imported(file, **options):
    rnnwa.import_torch(file, vocab="vocab", end="<eos>", activation="tanh", **options).save("m.yaml")
    return rnnwa.load("m.yaml")


@pytest.mark.parametrize("name", NETS)
def test_files_that_pytorch_writes(name):
    net = NETS[name]()
    torch.save(net.state_dict(), "m.pt")
    save_model(net, "m.safetensors")
    for file in ("m.pt", "m.safetensors"):
        assert_agrees(imported(file), net)


@pytest.mark.parametrize("name", NETS)
def test_a_live_module_becomes_a_network(name):
    net = NETS[name]().train()
    with warnings.catch_warnings(action="error", category=rnnwa.InputWarning):
        model = rnnwa.from_torch(net, TOKENS, end="<eos>")
    assert (model.kind, net.training, net.rnn.training) == ("rnn", True, True)
    assert_agrees(model, net.eval())
    best = model.best_strings(3, max_len=3)
    assert best.status == "proved"
    assert [found.string for found in best.results] == sorted(STRINGS, key=lambda s: -log_weight(net, s))[:3]


def test_a_network_that_enlarges_rounding_errors_is_still_read():
    net = Net(nn.RNN, units=32).float()
    with torch.no_grad():
        net.rnn.weight_hh_l0 *= 5
    assert rnnwa.from_torch(net, TOKENS, end="<eos>").kind == "rnn"


def test_the_forward_pass_chooses_between_readings():
    net = Net(width=4, middle=4, initial=["v", "u"]).float()
    roles = rnnwa.from_torch(net, TOKENS, end="<eos>").describe()["description"]
    assert re.search("then rnn.*then middle.*state is v.*cell is u", roles)


def test_packing_and_a_loop_over_time_are_still_a_network():
    net = Net()

    def packed(tokens):
        lengths = [tokens.shape[1]] * len(tokens)
        inputs = nn.utils.rnn.pack_padded_sequence(net.z(tokens), lengths, True, enforce_sorted=False)
        return net.a(nn.utils.rnn.pad_packed_sequence(net.rnn(inputs)[0], True)[0]).log_softmax(-1) / 1.0

    def stepwise(tokens):
        state, outputs = (net.a.weight.new_zeros(2, len(tokens), 4),) * 2, []
        for column in tokens.T:
            output, state = net.rnn(net.z.weight[column].unsqueeze(1), state)
            outputs.append(output)
        return torch.cat(outputs, 1) @ net.a.weight.T + net.a.bias

    for forward in packed, stepwise:
        assert rnnwa.from_torch(net, TOKENS, end="<eos>", forward=forward).kind == "rnn"


def stop_late(net, tokens):
    logits = net(tokens)
    logits[:, 100:, 1] += 30
    return logits


def stop_after_a_run(net, tokens):
    return net(tokens) + ((tokens == 0).cumsum(1) > 40)[..., None] * torch.tensor([0, 9, 0])


UNSEEN = {
    "add_": stop_late,
    "eq": stop_after_a_run,
    "clamp": lambda net, tokens: net(tokens).clamp(-5, 5),
    "div": lambda net, tokens: net(tokens) / 1.000001,
    "index": lambda net, tokens: net(TABLE[tokens]),
}
TABLE = torch.arange(3)


@pytest.mark.parametrize("name", UNSEEN)
def test_what_random_strings_miss_is_seen_in_the_operations(name):
    net = Net().float()
    with pytest.warns(rnnwa.InputWarning, match=f"wrapped as an outside model.*`{name}`"):
        model = rnnwa.from_torch(net, TOKENS, end="<eos>", forward=partial(UNSEEN[name], net))
    expected = log_weight(partial(UNSEEN[name], net), "a" * 110)
    assert model.weight("a" * 110).log == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("change", [torch.sigmoid, lambda logits: logits * 1.001])
def test_a_module_that_does_more_is_wrapped(change):
    net = Net()

    def forward(tokens):
        return change(net(tokens))

    with pytest.warns(rnnwa.InputWarning, match="wrapped as an outside model.*differs"):
        model = rnnwa.from_torch(net, TOKENS, end="<eos>", forward=forward)
    assert_agrees(model, forward)
    best = model.best_strings(3, max_len=3)
    assert best.status == "exhaustive"
    assert [each.string for each in best.results] == sorted(STRINGS, key=lambda s: -log_weight(forward, s))[
        :3
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda logits, state: logits, "fails on random tokens.*forward="),
        (lambda logits: logits[:, -1], "must give"),
        (lambda logits: logits[..., :2], "must give"),
        (lambda logits: logits * torch.nan, "holds NaN"),
        (lambda logits: logits.flip(1), "not a causal language model"),
        (lambda logits: logits.cumsum(0), "not a causal language model"),
        (lambda logits: {"x": logits}, "must give a tensor of logits"),
    ],
)
def test_a_bad_module(change, message):
    net = Net()
    with pytest.raises(rnnwa.InputError, match=message):
        rnnwa.from_torch(net, TOKENS, end="<eos>", forward=lambda tokens: change(net(tokens)))


@pytest.mark.parametrize("raw", ["rnn.module.weight_hh_l0_raw", "rnn.weight_hh_l0_raw"])
def test_weight_dropout(raw):
    net = Net()
    tensors = {name.replace("rnn.", "rnn.module."): tensor for name, tensor in net.state_dict().items()}
    tensors[raw] = net.rnn.weight_hh_l0.detach()
    tensors["rnn.module.weight_hh_l0"] = nn.functional.dropout(tensors[raw])
    torch.save(tensors, "m.pt")
    assert_agrees(imported("m.pt"), net)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_training_checkpoint(zipped):
    net, average = Net(), Net(nn.GRU)
    saved = {"args": argparse.Namespace(rate=np.float32(1), file=Path("x")), "loss": np.float64(2)}
    saved |= {"losses": np.arange(3.0), "optimiser": torch.optim.Adam(net.parameters()).state_dict()}
    torch.save(saved | {"model": net.state_dict()}, "m.pt", _use_new_zipfile_serialization=zipped)
    assert_agrees(imported("m.pt"), net)
    torch.save(saved | {"model": net.state_dict(), "ema": {"model": average.state_dict()}}, "m.pt")
    with pytest.raises(rnnwa.InputError, match=r"state='model' or state='ema\.model'"):
        imported("m.pt")
    assert_agrees(imported("m.pt", state="ema.model"), average)


@pytest.mark.parametrize(
    ("saved", "name"), [(nn.Linear(2, 2), "torch.nn.modules.linear.Linear"), (Fraction(1, 3), "Fraction")]
)
def test_the_class_that_blocks_a_safe_load_is_named(saved, name):
    torch.save({"model": Net().state_dict(), "other": saved}, "m.pt")
    with pytest.raises(rnnwa.InputError, match=f"holds '.*{name}'"):
        imported("m.pt")


@pytest.mark.parametrize("name", ["lstm", "gru", "tanh"])
def test_an_export_loads_into_pytorch(name):
    net = NETS[name]()
    rnnwa.from_torch(net, ["a", "b", "<eos>"], end="<eos>").export_torch("m.safetensors")
    peer = nn.ModuleDict({"embedding": net.z, "rnn": net.rnn, "output": net.a})
    assert load_file("m.safetensors").keys() == peer.state_dict().keys()
    assert all(
        torch.equal(tensor, load_file("m.safetensors")[key]) for key, tensor in peer.state_dict().items()
    )
