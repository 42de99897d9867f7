# A Turing machine that halts after 6 steps.
# It is the busy beaver with two states, and leaves four ones.
# In bbchallenge text it is 1RB1LB_1LA1RZ. Try `rnnwa simulate` and `rnnwa compile` on it.
kind: turing-machine
blank: 0
start: A
rules:  # state, read, write, move, next
  - [A, 0, 1, R, B]
  - [A, 1, 1, L, B]
  - [B, 0, 1, L, A]
  - [B, 1, 1, R, Z]  # Z has no rules, so it halts
