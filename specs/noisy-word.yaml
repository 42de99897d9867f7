# A CTC output on which beam search picks the wrong word.
# The best transcript is `sea`, but a beam of 5 gives `set`, and the best alignment spells `seta`.
# Try `rnnwa best-string --compare` on it.
kind: ctc
alphabet: [a, e, s, t]
blank: 0
probabilities:  # a row for each frame: the blank, a, e, s, t
  - [0.1, 0.1, 0.3, 0.5, 0]
  - [0.5, 0, 0, 0.1, 0.4]
  - [0.6, 0.1, 0, 0.3, 0]
  - [0.1, 0.1, 0.6, 0.2, 0]
  - [0.1, 0.2, 0.3, 0, 0.4]
  - [0.4, 0.5, 0, 0, 0.1]
