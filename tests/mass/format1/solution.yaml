kind: wfa
format: 1
alphabet: [a]
states: 2
initial: {0: 1/2, 1: 1/2}
arcs:
- [0, a, 0, 1/2]
- [1, a, 1, 1/3]
final: {0: 1/2, 1: 2/3}
