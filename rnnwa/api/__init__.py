"""The public Python interface, which `rnnwa` exports and the command line calls.

Every operation is a function in the module of its topic, and takes the model first. To add one, write it,
list it in `public.py`, and bind it in `Model`. `Model` loads every topic module, so a function imports its
algorithm when it is called. Signatures name their types as `rnnwa.NAME`, which only public ones can be.
"""
