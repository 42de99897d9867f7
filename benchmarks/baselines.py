"""The published exact searches, written plainly. Run as a program, it is the one for networks."""

import heapq
import math
import sys
import time
from pathlib import Path

import numpy as np


def sum_bound_a_star(initial, transitions, final, length, top, seconds):
    """A* for strings of one length, with a prefix bounded by the sum of its completions.

    After de la Higuera and Oncina, and Gorman and Allauzen. None if time or memory runs out.
    """
    deadline, sums = time.perf_counter() + seconds, [final]
    for _ in range(length):
        sums.append(transitions.sum(axis=0) @ sums[-1])
    queue, found = [(-initial @ sums[length], (), initial)], []
    while queue and len(found) < top:
        if time.perf_counter() > deadline or len(queue) > 10**9 // len(initial):
            return None
        _, prefix, vector = heapq.heappop(queue)
        if len(prefix) == length:
            found.append(prefix)
            continue
        children = vector @ transitions
        for symbol, bound in enumerate((children @ sums[length - len(prefix) - 1]).tolist()):
            if bound > 0:
                heapq.heappush(queue, (-bound, (*prefix, symbol), children[symbol]))
    return found


def depth_first_lstm(folder, top, beam, longest=30):
    """Depth-first search with one PyTorch call a prefix, after Stahlberg and Byrne.

    A beam search sets the first floor. The paper's has width 10; a batched one as wide as `top` does better.
    """
    import torch
    from safetensors.torch import load_file

    tensors, tokens = load_file(folder / "lstm.safetensors"), (folder / "vocab.txt").read_text().split()
    end, units = len(tokens) - 1, tensors["lin.weight"].shape[1]
    network = torch.nn.ModuleDict(
        {"lstm": torch.nn.LSTM(end + 1, units, 2), "lin": torch.nn.Linear(units, end + 1)}
    )
    network.load_state_dict(tensors)
    one_hot = torch.eye(end + 1)

    def step(symbols, memory):
        outputs, memory = network["lstm"](one_hot[symbols][None], memory)
        return torch.log_softmax(network["lin"](outputs[0]), 1), memory

    def beam_floor():
        symbols, memory, scores, ended = torch.tensor([end]), None, torch.zeros(1), torch.zeros(0)
        for _ in range(longest):
            logs, memory = step(symbols, memory)
            table = scores[:, None] + logs
            ended = torch.cat([ended, table[:, end]]).sort(descending=True).values[:top]
            scores, places = table[:, :end].flatten().topk(min(beam, len(symbols) * end))
            kept = scores > (ended[-1] if len(ended) == top else -math.inf)
            scores, symbols = scores[kept], places[kept] % end
            memory = tuple(part[:, places[kept] // end] for part in memory)
            if not len(symbols):
                break
        return float(ended[-1]) - 1e-3 if len(ended) == top else -math.inf

    def visit(prefix, symbol, memory, score):
        logs, memory = step([symbol], memory)
        scores = (score + logs[0]).tolist()
        heapq.heappushpop(best, (scores[end], prefix))
        for child in np.argsort(scores[:end])[::-1].tolist():
            if scores[child] < best[0][0] or len(prefix) == longest:
                break
            visit(prefix + tokens[child], child, memory, scores[child])

    with torch.inference_mode():
        best = [(beam_floor(), "")] * top
        visit("", end, None, 0.0)
    return sorted(best, reverse=True)


if __name__ == "__main__":
    for log_weight, string in depth_first_lstm(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])):
        print(string, math.exp(log_weight), sep="\t")
