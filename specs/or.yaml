# A perceptron for OR.
# It has the weights of AND, with a bias that one input of 1 outweighs.
kind: network
classes: [0, 1]
layers:
  - {activation: step, weights: [[1, 1]], bias: [-0.5]}
