"""How far apart two models are: proved bounds on two distances, and an estimate of a third."""

DEFAULT_SAMPLES = 10_000
