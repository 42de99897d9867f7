"""The output of a CTC model (Graves et al., 2006) as a language model over its transcripts."""
