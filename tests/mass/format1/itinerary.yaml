kind: rnn
format: 1
alphabet: [a, b]
activation: relu
weights:
- [-0.5, 2]
- [4, -0.5]
input:
  a: [1, 0]
  b: [0, 1]
  $: [1, 0]
prediction:
  a: [1, -0.5]
  b: [-1, -1]
  $: [0, 0]
