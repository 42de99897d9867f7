kind: wfa
format: 1
name: back-off
alphabet: [a, b]
states: [s, t]
initial: {s: 1}
arcs:
- [s, a, t, 0.1]
- [t, b, t, 1/4]
failures:
- [s, t, 1/3]
final: {t: 0.5}
