kind: rnn
format: 1
alphabet: [a]
activation: relu
weights:
- [0.6, -0.7, 0]
- [0.7, 0.6, 0]
- [0.1, 0, 2]
input:
  a: [3, 1, -1]
  $: [3, 1, -1]
prediction:
  a: [1, 1, 1]
  $: [0, 0, 0]
