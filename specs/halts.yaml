# The network of a machine that halts after l steps.
# From then on the end marker grows likelier at every step, so the network is consistent.
# Its best string is a^(3l+5), with a weight above 0.257. Compare never-halts.
kind: rnn
alphabet: [a]
parameters: {l: 6}
weights:
  - [0, 0, 0, 1, -1]
  - [3, 1, 0, 0, 0]
  - [0, 0, 1, 0, 0]
  - [0, 0, 1, 0, 0]
  - [0, 0, 1, 0, 0]
input: {$: [0, 0, 1, 1 - l, -l], a: [0, 0, 1, 1 - l, -l]}
prediction: {$: [0, 1, -1, 0, 0], a: [0, 0, 1, 0, 0]}
