# A grammar whose rules sum to 1 and whose strings do not.
# Every S becomes two more with weight p, or the letter a with weight q. Once p is above 1/2, the strings
# weigh only q/p in all, and the rest leaks into trees that grow for ever.
# Try `--set p=1/2`, which is consistent but has an infinite expected length, and `--set p=1/3`.
kind: grammar
start: S
parameters: {p: 2/3, q: 1 - p}
rules:
  - [S, [S, S], p]
  - [S, [a], q]
