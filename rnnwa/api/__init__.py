"""The public Python interface, which `rnnwa` exports."""
