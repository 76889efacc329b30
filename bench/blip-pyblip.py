"""Prints pyblip's power and CPU seconds on each row of expected.tsv. Run by blip-solver.R."""
import csv
import gzip
import os
import resource
import sys
import time
import warnings

import numpy as np
from pyblip.blip import BLiP
from pyblip.create_groups import CandidateGroup

MAX_MEMORY_BYTES = 8 << 30
directory = sys.argv[1]
resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
warnings.simplefilter("ignore")


def read_sets(name):
    with gzip.open(os.path.join(directory, name), "rt") as lines:
        rows = list(csv.reader(lines, delimiter="\t"))[1:]
    return [(float(value), [int(j) - 1 for j in members.split(",") if j]) for value, members in rows]


with open(os.path.join(directory, "expected.tsv")) as table:
    problems = list(csv.DictReader(table, delimiter="\t"))
for problem in problems:
    rows = read_sets(problem["case"] + ".tsv.gz")
    groups = [CandidateGroup(group=set(members), pep=pep, data={}) for pep, members in rows]
    samples = None
    if problem["error"] == "fwer":
        draws = read_sets(problem["case"] + ".samples.tsv.gz")
        samples = np.zeros((len(draws), 1 + max(max(members) for _, members in rows + draws)))
        for row, (_, members) in enumerate(draws):
            samples[row, members] = 1
    np.random.seed(1)
    start = time.process_time()
    try:
        discoveries = BLiP(samples=samples, cand_groups=groups, error=problem["error"],
                     q=float(problem["q"]), max_pep=1, verbose=False)
        seconds = time.process_time() - start
        print("result", sum((1 - group.pep) / len(group.group) for group in discoveries), seconds)
    except MemoryError:
        print("result NA NA")
