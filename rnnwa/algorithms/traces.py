from rnnwa.algorithms.predict import *  # noqa: F403
