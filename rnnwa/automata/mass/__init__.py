"""The total mass of an automaton and of each of its states. Start reading at `portfolio`.

`double_length` solves a large graph as a whole, and `solver` solves any graph block by block.
"""
