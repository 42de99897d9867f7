from rnnwa.numeric.doubles import *  # noqa: F403
