kind: rnn
format: 1
alphabet: [a]
activation: relu
initial: [-0.4, 0.3]
bias: [-1, 0.6]
recurrent_bias: [-0.3, 0.4]
weights:
- [1, 0.7]
- [-1, 0.2]
input:
  a: [1/2, 0.7]
  $: [-0.3, 0.1]
prediction:
  a: [-0.3, -0.3]
  $: [0.4, -0.1]
prediction_bias: {a: -1, $: 0.3}
