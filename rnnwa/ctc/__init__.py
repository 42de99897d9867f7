"""The output of a CTC model (Graves et al., 2006) as a language model over its transcripts.

spec, importing   the YAML of `kind: ctc`, and the record of an array with its tokens
model             the `LanguageModel`
stepper           weights and prefix masses, in any arithmetic
forward           quick weights of whole strings in doubles
sampling          random transcripts
matches           the mass and samples of a pattern
bounds            the order of the search's methods
backward          bounds on the best completion after each frame
sweep             the exact search, by those bounds and dominance
constraints       a pattern and length limits as states of the sweep
beam, baseline    prefix beam search, and its use by `--compare`
fusion            the search under `--times`
lexicon, words    a joint bound for a matrix and an n-gram model
"""
