"""Spec files: YAML to frozen records and back, with located errors and no computation."""
