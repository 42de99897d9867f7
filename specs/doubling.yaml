# An automaton whose weights count paths.
# A string's weight is the sum over all its paths, and a^k has 2^(k+1) paths of weight 1.
# Weights need not be probabilities. Here the total mass diverges, and no string is best.
kind: wfa
alphabet: [a]
initial: [1, 1]
transitions:
  a: [[1, 1], [1, 1]]
final: [1, 1]
