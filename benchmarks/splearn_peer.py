"""Fit scikit-splearn, in its own environment: `python splearn_peer.py SAMPLE RANK VERSION LENGTH OUT.npz`."""

import sys

import numpy as np
from splearn import Spectral
from splearn.datasets.base import load_data_sample

sample, rank, version, length, target = sys.argv[1:]
learner = Spectral(int(rank), lrows=int(length), lcolumns=int(length), version=version, mode_quiet=True)
automaton = learner.fit(load_data_sample(sample).data).automaton
np.savez(target, initial=automaton.initial, transitions=automaton.transitions, final=automaton.final)
