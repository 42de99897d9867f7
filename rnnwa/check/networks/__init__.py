"""Checkers of certificates about a network's mass. docs/certificates-networks.md has the proofs."""
