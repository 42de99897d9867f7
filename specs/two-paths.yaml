# An automaton whose best string is not that of its best path.
# The best path reads b, with weight 0.4, but the two paths that read a add up to 0.6.
kind: wfa
initial: {s: 1}
arcs:
  - [s, a, x, 0.3]
  - [s, a, y, 0.3]
  - [s, b, x, 0.4]
final: {x: 1, y: 1}
