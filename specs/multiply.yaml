# A counter machine that multiplies x by y.
# Try `rnnwa simulate` on it, with `--input x=6,y=7`.
kind: counter-machine
counters: {x: 2, y: 3, spare: 0, product: 0}
start: outer
program:
  outer: {dec: x, next: inner, zero: done}
  inner: {dec: y, next: add, zero: restore}  # add y to the product, and keep a copy
  add: {inc: product, next: keep}
  keep: {inc: spare, next: inner}
  restore: {dec: spare, next: refill, zero: outer}  # move the copy back into y
  refill: {inc: y, next: restore}
  done:
