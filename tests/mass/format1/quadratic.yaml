kind: rnn
format: 1
alphabet: [a]
activation: relu
initial: [0.9, 0.7, -0.4]
bias: [-1/2, -0.1, 0.3]
recurrent_bias: [0.7, -1/2, -0.9]
weights:
- [1.2, 1.8, -0.2]
- [-1.2, -0.8, -1.2]
- [1.4, -1.8, 0]
input:
  a: [-0.3, -0.2, -0.8]
  $: [0.4, 0.3, 0.7]
prediction:
  a: [-0.2, 0.7, 0.4]
  $: [0.7, 0.4, -1]
prediction_bias: {a: 0.2, $: 0}
