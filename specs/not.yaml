# A perceptron for NOT.
# The bias makes it answer 1, unless the input cancels the bias.
kind: network
classes: [0, 1]
layers:
  - {activation: step, weights: [[-1]], bias: [0.5]}
