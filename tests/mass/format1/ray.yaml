kind: rnn
format: 1
alphabet: [a, b]
activation: relu
initial: [-0.9, -0.4, -0.3]
bias: [0.8, 0.3, -1/2]
recurrent_bias: [-0.7, 0.4, -1/2]
weights:
- [-2.1, -2.7, -0.3]
- [-3, 2.7, -3]
- [-2.4, 0.9, -2.1]
input:
  a: [-0.3, -1/2, -0.7]
  b: [0.3, 0.2, 0.7]
  $: [-0.1, 0.7, -0.2]
prediction:
  a: [1/2, 0, -0.7]
  b: [-0.4, 1, 0]
  $: [-0.9, -1, -1]
prediction_bias: {a: -0.1, b: 0.9, $: 0}
