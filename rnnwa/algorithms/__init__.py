"""What can be asked of any model. These modules see only its protocol, and import no kind of model."""
