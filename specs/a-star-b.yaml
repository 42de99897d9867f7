# An automaton for any number of a's followed by one b.
# The string a^k b weighs p^k (1 - p), so aaab weighs 2/81.
# A matrix has a row for the state that an arc leaves and a column for the one that it enters.
kind: wfa
alphabet: [a, b]
parameters: {p: 1/3}
initial: [1, 0]
transitions:
  a: [[p, 0], [0, 0]]
  b: [[0, 1 - p], [0, 0]]
final: [0, 1]
