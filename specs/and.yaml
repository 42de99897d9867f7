# A perceptron for AND.
# A perceptron answers 1 if w·x + b > 0. Here only two inputs of 1 outweigh the bias.
# Try: printf '0,1\n1,1\n' | rnnwa net predict specs/and.yaml -
kind: network
classes: [0, 1]
layers:
  - {activation: step, weights: [[1, 1]], bias: [-1.5]}
