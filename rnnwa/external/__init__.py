"""Outside models: any program that gives the probabilities of the next token."""
