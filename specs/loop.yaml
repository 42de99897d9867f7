# An automaton with one state and one loop.
# The string a^k weighs p^k q, and the total mass is q / (1 - p) while |p| < 1.
# Try --set p=2 --set q=1: the sum diverges, though that formula gives -1.
kind: wfa
alphabet: [a]
parameters: {p: 1/2, q: 1/2}
initial: [1]
transitions:
  a: [[p]]
final: [q]
