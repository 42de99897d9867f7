kind: rnn
format: 1
alphabet: [a]
activation: relu
initial: [0.7, 0.2, 0, 0.8]
bias: [1/2, -0.7, 1, 0.2]
recurrent_bias: [0.2, -0.4, 0.7, -1]
weights:
- [-2.4, 1.8, 0.3, 2.4]
- [-0.3, 0.9, 1.8, 0.3]
- [1.8, 0, -3, -2.1]
- [1.2, 1.2, 0.3, -0.3]
input:
  a: [-0.2, 1, 0.9, 0.6]
  $: [-0.4, 0.4, 0.9, 0.6]
prediction:
  a: [0.3, -0.1, -1/2, 0.4]
  $: [0.9, 0.6, -0.4, 0.1]
prediction_bias: {a: 0.6, $: -1}
