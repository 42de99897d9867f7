"""Best-first search for a transformer's likeliest sentence, with one call a prefix from its parent's cache.

Usage: outside_peer.py MODEL PREFIX LEAST_NEW. Only the best waiting child of each prefix is in the heap.
"""

import heapq
import json
import sys
from itertools import count

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

name, prefix, least_new = sys.argv[1], sys.argv[2], int(sys.argv[3])
torch.set_grad_enabled(False)
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name).eval()
prompt, (end,) = tokenizer.encode(prefix), tokenizer.encode(".")
best, best_log, heap, order, nodes = None, -torch.inf, [], count(), 0


def expand(new, log, tokens, layers):
    global best, best_log, nodes
    nodes += 1
    output = model(torch.tensor([tokens]), cache=DynamicCache(layers), logits_to_keep=1)
    logs = output.logits[0, -1].log_softmax(-1) + log
    if len(new) >= least_new and logs[end] > best_log:
        best, best_log = new, logs[end].item()
    logs[end] = -torch.inf
    symbols = torch.nonzero(logs > best_log)[:, 0]
    logs, places = logs[symbols].sort(descending=True)
    push(new, logs, symbols[places], [(layer.keys, layer.values) for layer in output.cache.layers])


def push(new, logs, symbols, layers):
    if len(logs):
        heapq.heappush(heap, (-logs[0].item(), next(order), new, logs, symbols, layers))


expand([], 0.0, [tokenizer.bos_token_id, *prompt], None)
while heap and -heap[0][0] > best_log:
    cost, _, new, logs, symbols, layers = heapq.heappop(heap)
    push(new, logs[1:], symbols[1:], layers)
    expand([*new, symbols[0].item()], -cost, [symbols[0].item()], layers)
print(json.dumps({"string": tokenizer.decode(prompt + best), "nodes": nodes}))
