"""The consistency of a network: finders of certificates for `rnnwa.check`."""
