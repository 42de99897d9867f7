"""The perplexity of a word LSTM with tied weights, in batched single-precision PyTorch.

Usage: perplexity_peer.py WEIGHTS VOCABULARY CORPUS. Sentences of like length share a batch, no padding
reaches the output layer, and the logits are made a few rows at a time so that they stay in the cache.
"""

import json
import math
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch.nn.functional import cross_entropy, linear
from torch.nn.utils.rnn import pad_sequence

SENTENCES, LOGITS = 128, 2**22


def main(checkpoint: str, vocabulary: str, corpus: str) -> None:
    weights = {name: tensor.float() for name, tensor in load_file(checkpoint).items()}
    table, bias = weights["encoder.weight"], weights["decoder.bias"]
    lstm = torch.nn.LSTM(table.shape[1], table.shape[1], 2)
    lstm.load_state_dict({name[4:]: tensor for name, tensor in weights.items() if name.startswith("rnn.")})
    index = {word: place for place, word in enumerate(Path(vocabulary).read_text().splitlines())}
    lines = sorted(map(str.split, Path(corpus).read_text().splitlines()), key=len)
    rows = [torch.tensor([index[word] for word in ["<eos>", *line, "<eos>"]]) for line in lines]
    total, count, size = 0.0, 0, max(LOGITS // len(table), 512)
    with torch.inference_mode():
        for first in range(0, len(rows), SENTENCES):
            batch = pad_sequence(rows[first : first + SENTENCES], padding_value=-1)
            real = batch[1:] >= 0
            states, targets = lstm(table[batch[:-1].clamp(min=0)])[0][real], batch[1:][real]
            for part, wanted in zip(states.split(size), targets.split(size), strict=True):
                total += cross_entropy(linear(part, table, bias), wanted, reduction="sum").item()
            count += len(targets)
    print(json.dumps({"perplexity": math.exp(total / count)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
