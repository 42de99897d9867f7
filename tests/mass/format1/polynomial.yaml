kind: rnn
format: 1
alphabet: [a]
activation: relu
weights:
- [1, 0, 0]
- [3, 1, 0]
- [0, 0, 1]
input:
  a: [0, 0, 1]
  $: [0, 0, 1]
prediction:
  a: [0, 0, 1]
  $: [0, 1, -1]
