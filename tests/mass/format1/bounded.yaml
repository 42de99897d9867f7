kind: rnn
format: 1
alphabet: [a, b]
cell: gru
initial: [-0.2]
bias: [-0.7, 1/2, 0.4]
recurrent_bias: [1/2, 1, 0.2]
weights:
- [-0.6]
- [0.8]
- [-0.8]
input:
  a: [-0.4, -0.7, 1/2]
  b: [-1, 0.2, 0.3]
  $: [0.9, -1, 0.4]
prediction:
  a: [-0.2]
  b: [-0.3]
  $: [0.8]
prediction_bias: {a: -0.7, b: 0, $: -1}
