"""What can be asked of any model. These modules see only `rnnwa.model`, and no kind of model."""
