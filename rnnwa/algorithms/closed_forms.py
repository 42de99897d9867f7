from rnnwa.algorithms.exact import *  # noqa: F403
