"""Machines and formulas compiled into networks."""
