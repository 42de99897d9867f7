# A perceptron for NAND.
# It is AND with every sign changed. Any Boolean function can be built from these.
kind: network
classes: [0, 1]
layers:
  - {activation: step, weights: [[-1, -1]], bias: [1.5]}
