"""Certificates and their checkers. Nothing here searches, so it can be read alone."""
