# A network that puts nearly all of its mass on a^100.
# That string weighs 1 - 3.7573e-42, which a double shows as 1. See the rest with --digits 50.
# A search with a shorter length limit misses it, and says that it has not covered all lengths.
kind: rnn
alphabet: [a]
parameters: {z: 100}
initial: [0, 0, 0, 1]
weights: [[0, 0, 1, 0], [0, 0, 1, 0], [0, 0, 1, 0], [0, 0, 0, 0]]
input: {$: [-99, -100, 1, 1], a: [-99, -100, 1, 1]}
prediction: {$: [z, -z, 0, -z], a: [-z, z, 0, 0]}
