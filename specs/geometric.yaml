# A ReLU network that tosses a coin to decide when to stop.
# The string a^k weighs 2^-k / (1 + e^-z), and the empty string has the rest, so the network is consistent.
# The first neuron is 0 only at the first step; afterwards both logits are equal.
kind: rnn
alphabet: [a]
parameters: {z: 100}
initial: [-1, 0, 1]
weights: [[1, 0, 0], [1, 0, 0], [0, 0, 0]]
input: {$: [1, 0, 1], a: [1, 0, 1]}
prediction: {$: [z + 1, -(z + 1), -z], a: [1, -1, 0]}
