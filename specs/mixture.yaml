# An even mixture of two geometric distributions.
# The string a^k weighs (1/2)^k / 4 + (1/3)^k / 3.
# No deterministic automaton has these weights, so determinising it in search of the best string never ends.
kind: wfa
alphabet: [a]
initial: [1/2, 1/2]
transitions:
  a: [[1/2, 0], [0, 1/3]]
final: [1/2, 2/3]
