kind: rnn
format: 1
alphabet: [a, b]
activation: relu
initial: [0.6, -0.4]
bias: [-0.1, -0.1]
recurrent_bias: [0.8, 1/2]
weights:
- [-0.7, 0]
- [0.6, 0.3]
input:
  a: [0.6, 0.2]
  b: [0.8, -0.9]
  $: [1/2, -0.3]
prediction:
  a: [0.2, 0.3]
  b: [-1/2, 0.1]
  $: [0.7, 0.1]
prediction_bias: {a: -0.8, b: 0.4, $: 0.6}
