# The network of a machine that never halts.
# The chance of stopping at step t is 1 / (1 + e^(2t+2)).
# That falls so fast that most runs never end: the weights sum to 0.13751846..., and not to 1.
kind: rnn
alphabet: [a]
weights: [[1, 0, 0], [3, 1, 0], [0, 0, 1]]
input: {$: [0, 0, 1], a: [0, 0, 1]}
prediction: {$: [0, 1, -1], a: [0, 0, 1]}
