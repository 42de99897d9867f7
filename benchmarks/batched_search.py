"""Exhaustive searches of an LSTM in batched single-precision PyTorch, which prove nothing.

    batched_search.py prompts FOLDER    the best completion, of two words or more, of each prompt
    batched_search.py top FOLDER K      the K best strings, in order

Both go depth first over blocks of prefixes, and drop each prefix that is lighter than the results so far.
"""

import math
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file

LONGEST = 40


class Network:
    """A two-layer LSTM. Siblings share their recurrent products, and a letter's projection is looked up."""

    def __init__(self, folder):
        tensors = {name: tensor.float() for name, tensor in load_file(folder / "lstm.safetensors").items()}
        self.tokens = (folder / "vocab.txt").read_text().split()
        self.end, size = self.tokens.index("<eos>"), len(self.tokens)

        def named(ending):
            return next(tensor for name, tensor in tensors.items() if name.endswith(ending))

        self.inputs, self.recurrent = ([named(f"weight_{k}_l{n}").T for n in (0, 1)] for k in ("ih", "hh"))
        self.biases = [named(f"bias_ih_l{n}") + named(f"bias_hh_l{n}") for n in (0, 1)]
        tables = {name: tensor for name, tensor in tensors.items() if len(tensor) == size}
        head = next(name for name, tensor in tables.items() if tensor.ndim == 1)
        self.bias, first = tables.pop(head), next(iter(tables.values()))
        self.output = tables.get(head.replace("bias", "weight"), first).T
        if len(self.inputs[0]) != size:
            embedding = next(
                (t for name, t in tables.items() if name != head.replace("bias", "weight")), first
            )
            self.inputs[0] = embedding @ self.inputs[0]

    def start(self, size):
        return torch.zeros(4, size, len(self.output))

    def step(self, memory, rows, symbols):
        """The memories, as (h, c, h, c) by batch by units, after some rows read a symbol each."""
        parents, siblings = rows.unique(return_inverse=True)
        after = torch.empty(4, len(rows), memory.shape[2])
        for n in (0, 1):
            gates = torch.addmm(self.biases[n], memory[2 * n][parents], self.recurrent[n])[siblings]
            gates = gates.addmm_(after[0], self.inputs[1]) if n else gates.add_(self.inputs[0][symbols])
            i, f, g, o = gates.chunk(4, 1)
            torch.addcmul(
                f.sigmoid_() * memory[2 * n + 1][rows], i.sigmoid_(), g.tanh_(), out=after[2 * n + 1]
            )
            torch.mul(o.sigmoid_(), after[2 * n + 1].tanh(), out=after[2 * n])
        return after

    def logs(self, memory):
        return torch.addmm(self.bias, memory[2], self.output).log_softmax(1)


def complete(network, prompts, least=2, block=256, beam=4):
    """All prompts share the blocks. A narrow beam gives each its first floor."""
    index, end = {token: place for place, token in enumerate(network.tokens)}, network.end
    strings = [[end, *map(index.get, prompt.split())] for prompt in prompts]
    every, start = torch.arange(len(prompts)), network.start(len(prompts))
    for time in range(max(map(len, strings))):
        rows = torch.tensor([row for row, string in enumerate(strings) if time < len(string)])
        start[:, rows] = network.step(start, rows, torch.tensor([strings[row][time] for row in rows]))
    floors, best = torch.full((len(prompts),), -math.inf), [[]] * len(prompts)

    def visit(memory, owners, scores, words, diving):
        table = network.logs(memory).add_(scores[:, None])
        if words.shape[1] >= least:
            for row in (table[:, end] > floors[owners]).nonzero()[:, 0].tolist():
                if table[row, end] > floors[owners[row]]:
                    floors[owners[row]], best[owners[row]] = table[row, end], words[row].tolist()
        table[:, end] = -math.inf
        if diving:
            symbols = table.topk(1 if words.shape[1] else beam).indices
            rows, symbols = torch.arange(len(table)).repeat_interleave(symbols.shape[1]), symbols.flatten()
        else:
            rows, symbols = (table > floors[owners, None]).nonzero().T
        masses = table[rows, symbols]
        for part in (floors[owners[rows]] - masses).argsort().split(block):
            part = part[masses[part] > floors[owners[rows[part]]]]
            if len(part) and words.shape[1] < (least + 2 if diving else LONGEST):
                longer = torch.cat([words[rows[part]], symbols[part, None]], 1)
                after = network.step(memory, rows[part], symbols[part])
                visit(after, owners[rows[part]], masses[part], longer, diving)

    for diving in (True, False):
        visit(start, every, torch.zeros(len(prompts)), torch.zeros(len(prompts), 0).long(), diving)
    for prompt, words in zip(prompts, best, strict=True):
        print(prompt, *(network.tokens[word] for word in words))


def above(network, floor, block=2048):
    """The log weights of all strings above a floor, and their symbols in groups of one length."""
    weights, groups = [], []

    def visit(memory, scores, letters):
        table = network.logs(memory).add_(scores[:, None])
        ended = table[:, network.end] > floor
        weights.append(table[ended, network.end])
        groups.append(letters[ended])
        table[:, network.end] = -math.inf
        for part in (table > floor).nonzero().split(block):
            if len(part) and letters.shape[1] < LONGEST:
                rows, symbols = part.T
                longer = torch.cat([letters[rows], symbols[:, None].byte()], 1)
                visit(network.step(memory, rows, symbols), table[rows, symbols], longer)

    first = network.step(network.start(1), torch.tensor([0]), torch.tensor([network.end]))
    visit(first, torch.zeros(1), torch.zeros(1, 0).byte())
    return torch.cat(weights), groups


def top_strings(network, top):
    """The floor falls until enough strings lie above it. Each is extrapolated from the last two counts."""
    floor, slope = -8.0, 1.5
    weights, groups = above(network, floor)
    while len(weights) < top:
        count, drop = max(len(weights), 1), slope * math.log(min(1.1 * top / max(len(weights), 1), 16))
        floor -= drop
        weights, groups = above(network, floor)
        slope = drop / math.log(max(len(weights) / count, 1.05))
    letters = "".join(token[0] for token in network.tokens).encode().ljust(256)
    texts = []
    for group in groups:
        text, length = group.numpy().tobytes().translate(letters).decode(), group.shape[1]
        texts += [text[row * length : (row + 1) * length] for row in range(len(group))]
    values, order = weights.topk(top)
    lines = zip(order.tolist(), values.exp().tolist(), strict=True)
    sys.stdout.writelines(f"{texts[place]}\t{weight:.6g}\n" for place, weight in lines)


if __name__ == "__main__":
    job, folder = sys.argv[1], Path(sys.argv[2])
    with torch.inference_mode():
        if job == "prompts":
            complete(Network(folder), (folder / "prompts.txt").read_text().splitlines())
        else:
            top_strings(Network(folder), int(sys.argv[3]))
