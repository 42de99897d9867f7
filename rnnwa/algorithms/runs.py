from rnnwa.algorithms.sample import *  # noqa: F403
from rnnwa.algorithms.sample import CategoricalSampler as Lottery  # noqa: F401
