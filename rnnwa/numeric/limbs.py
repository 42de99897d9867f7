from rnnwa.numeric.long_intervals import *  # noqa: F403
