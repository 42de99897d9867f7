# A ReLU network that acts as a coin: a^k weighs 2^-k / (1 + e^-z), and the empty string the rest.
# The first neuron is 0 only at the first step; afterwards both logits are equal. It is consistent.
kind: rnn
alphabet: [a]
parameters: {z: 100}
initial: [-1, 0, 1]
weights: [[1, 0, 0], [1, 0, 0], [0, 0, 0]]
input: {$: [1, 0, 1], a: [1, 0, 1]}
prediction: {$: [z + 1, -(z + 1), -z], a: [1, -1, 0]}
