# A network of two layers for XOR.
# One layer cannot do it, as no straight line separates (0, 1) and (1, 0) from (0, 0) and (1, 1).
# The hidden units are OR and NAND, and the output is their AND.
kind: network
classes: [0, 1]
layers:
  - {activation: step, weights: [[1, 1], [-1, -1]], bias: [-0.5, 1.5]}
  - {activation: step, weights: [[1, 1]], bias: [-1.5]}
