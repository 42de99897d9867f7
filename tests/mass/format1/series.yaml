kind: wfa
format: 1
alphabet: [a, b]
states: [s]
initial: {s: 1}
arcs:
- [s, a, s, 1]
- [s, b, s, -1/2]
final: {s: 1}
