kind: rnn
format: 1
alphabet: [a]
activation: relu
initial: [-0.3, 0.1, -0.9]
bias: [-0.3, -0.1, 0.8]
recurrent_bias: [-1, -0.4, -0.7]
weights:
- [-0.6, 2.7, -1.2]
- [-2.7, -0.9, -0.3]
- [0, 2.4, 0.6]
input:
  a: [-0.6, -0.3, 0.1]
  $: [0.6, -0.2, -0.6]
prediction:
  a: [-1/2, -0.3, -0.8]
  $: [-0.1, 0.8, 0.6]
prediction_bias: {a: 0.6, $: 0.7}
