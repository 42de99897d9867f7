from rnnwa.numeric.arithmetic import *  # noqa: F403
