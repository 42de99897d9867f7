"""The PyTorch script that `rnnwa train` and `rnnwa net fit` are timed against.

It has the same model, split, batches, optimiser, schedule and clipping. It checks the held-out loss after
each epoch, saves the best weights, and prints their loss. Usage:

    training_peer.py CORPUS lstm|gru|tanh HIDDEN BATCH EPOCHS RATE padded|packed
    training_peer.py TABLE dense HIDDEN BATCH EPOCHS RATE
"""

import math
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pack_padded_sequence

PADDING = -100


class LanguageModel(nn.Module):
    def __init__(self, path: str, cell: str, hidden: int, packed: bool) -> None:
        super().__init__()
        strings = Path(path).read_text().splitlines()
        index = {symbol: number for number, symbol in enumerate(sorted(set("".join(strings))), 1)}
        self.lengths = torch.tensor([len(string) + 1 for string in strings])
        longest = int(self.lengths.max())
        rows = [[0, *map(index.get, s), 0] + [PADDING] * (longest - len(s) - 1) for s in strings]
        self.data = torch.from_numpy(np.array(rows))
        self.one_hot = torch.eye(len(index) + 1)
        self.layer = {"lstm": nn.LSTM, "gru": nn.GRU, "tanh": nn.RNN}[cell](len(index) + 1, hidden)
        self.output = nn.Linear(hidden, len(index) + 1)
        self.packed = packed

    def forward(self, batch: torch.Tensor) -> tuple[torch.Tensor, int]:
        lengths = self.lengths[batch]
        if self.packed:
            lengths, order = lengths.sort(descending=True)
            batch = batch[order]
        rows = self.data[batch, : int(lengths.max()) + 1].T
        inputs, targets = self.one_hot[rows[:-1].clamp(min=0)], rows[1:]
        if self.packed:
            states = self.layer(pack_padded_sequence(inputs, lengths))[0].data
            targets = pack_padded_sequence(targets, lengths).data
        else:
            states = self.layer(inputs)[0].flatten(0, 1)
        return cross_entropy(self.output(states), targets.flatten()), int(lengths.sum())


class Classifier(nn.Module):
    def __init__(self, path: str, hidden: int) -> None:
        super().__init__()
        table = torch.from_numpy(np.loadtxt(path, np.float32, delimiter=","))
        features, self.labels = table[:, :-1], table[:, -1].long()
        scale = torch.maximum(features.std(0), (features.amax(0) - features.amin(0)) / 4)
        self.data = (features - features.mean(0)) / torch.where(scale > 0, scale, 1)
        classes = int(self.labels.max()) + 1
        self.layers = nn.Sequential(
            nn.Linear(features.shape[1], hidden), nn.ReLU(), nn.Linear(hidden, classes)
        )

    def forward(self, batch: torch.Tensor) -> tuple[torch.Tensor, int]:
        return cross_entropy(self.layers(self.data[batch]), self.labels[batch]), len(batch)


def main(path: str, cell: str, hidden: str, size: str, epochs: str, rate: str, layout: str = "") -> None:
    torch.manual_seed(0)
    dense = cell == "dense"
    model = (
        Classifier(path, int(hidden)) if dense else LanguageModel(path, cell, int(hidden), layout == "packed")
    )
    random = np.random.default_rng(0)
    held_out, training = np.split(random.permutation(len(model.data)), [math.ceil(0.1 * len(model.data))])
    optimizer = torch.optim.Adam(model.parameters(), float(rate), fused=True)
    updates = int(epochs) * math.ceil(len(training) / int(size))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, updates)
    best = math.inf
    for _ in range(int(epochs)):
        for batch in torch.from_numpy(random.permutation(training)).split(int(size)):
            optimizer.zero_grad()
            model(batch)[0].backward()
            if not dense:
                nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
            optimizer.step()
            schedule.step()
        with torch.no_grad():
            parts = [model(batch) for batch in torch.from_numpy(held_out).split(512)]
        loss = sum(float(mean) * count for mean, count in parts) / sum(count for _, count in parts)
        if loss < best:
            best = loss
            torch.save(model.state_dict(), "peer.pt")
    print(best)


if __name__ == "__main__":
    main(*sys.argv[1:])
