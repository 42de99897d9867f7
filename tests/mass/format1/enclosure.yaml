kind: wfa
format: 1
alphabet: [a]
weights: neglog
states: [s]
initial: {s: 0}
arcs:
- [s, a, s, 1]
final: {s: 1}
