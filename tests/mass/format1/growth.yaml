kind: wfa
format: 1
alphabet: [a]
states: 2
initial: {0: 1, 1: 1}
arcs:
- [0, a, 0, 1]
- [0, a, 1, 1]
- [1, a, 0, 1]
- [1, a, 1, 1]
final: {0: 1, 1: 1}
