from rnnwa.algorithms.exact import *  # noqa: F403


def most_exact(model, bits):
    return model.exact_arithmetic(bits)
