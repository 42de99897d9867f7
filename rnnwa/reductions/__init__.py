"""Machines and formulas compiled into ReLU networks."""
