"""Prints the objective, region count and CPU seconds of pyblip's BLiP_cts. Run by blip-regions.R."""
import sys
import time
import warnings

import numpy as np
from pyblip.blip import BLiP_cts

warnings.simplefilter("ignore")
table = np.loadtxt(sys.argv[1], delimiter=",", ndmin=2)
sample_count, q = int(sys.argv[2]), float(sys.argv[3])
samples = table[:, 0].astype(int) - 1
dimension = table.shape[1] - 1
locations = np.full((sample_count, np.bincount(samples).max(), dimension), np.nan)
for sample in range(sample_count):
    points = table[samples == sample, 1:]
    locations[sample, : len(points)] = points

np.random.seed(1)
start = time.process_time()
regions = BLiP_cts(locations, q=q, shape="circle" if dimension == 2 else "square", verbose=False)
seconds = time.process_time() - start
print("result", sum((1 - region.pep) / region.data["radius"] for region in regions), len(regions), seconds)
