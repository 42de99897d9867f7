from rnnwa.numeric.wide import *  # noqa: F403
