"""Automata, networks and machines: what a spec means."""
