"""The kinds of number that a model can be run in: doubles, rationals, balls and closed forms.

    numbers, decimals     exact numbers as specs hold them, and as files are written
    arithmetic            the interface that each model is written against
    precision, rounding   the ladder of arithmetics, and every bound on a rounding error
    semirings             how the weights of paths combine

The arithmetics, from the quickest:

    doubles, wide         floating point, with an exponent of any size for weights
    intervals, slopes     proved bounds in doubles, and with derivatives
    long_intervals        the same in several words
    balls, exact_relu     FLINT's balls and rationals, and exact runs of a ReLU layer
    formal, symbolic      forms that prove ties, and SymPy's closed forms
"""
