from rnnwa.algorithms.score import *  # noqa: F403
