"""Runs MultiSuSiE on the loci that studies.R wrote, and prints each one's CPU seconds and sets."""

import contextlib
import sys
import time
from pathlib import Path

import numpy as np
from MultiSuSiE import multisusie_rss


def run_locus(beta: np.ndarray, se: np.ndarray, ld: np.ndarray, sizes: np.ndarray) -> str:
    matrices = [np.nan_to_num(matrix).astype(np.float32) for matrix in ld]
    start = time.process_time()
    with contextlib.redirect_stdout(sys.stderr):
        fit = multisusie_rss(
            b_list=list(beta.copy()), s_list=list(se.copy()), R_list=matrices,
            varY_list=[1.0] * len(sizes), population_sizes=list(sizes),
            rho=0.75 + 0.25 * np.eye(len(sizes)), min_abs_corr=0.5, single_population_mac_thresh=0,
        )
    seconds = time.process_time() - start
    sets = [",".join(map(str, members)) for members, is_kept in zip(fit.sets[0], fit.sets[3]) if is_kept]
    return ";".join([str(seconds), *sets])


def main(directory: Path) -> None:
    sizes = np.fromfile(directory / "n")
    ld = np.fromfile(directory / "ld")
    variant_count = round((len(ld) / len(sizes)) ** 0.5)
    ld = ld.reshape(len(sizes), variant_count, variant_count)
    beta, se = (np.fromfile(directory / name).reshape(-1, *ld.shape[:2]) for name in ("beta", "se"))
    # The first call compiles the package's kernels.
    run_locus(beta[0, :, :50], se[0, :, :50], ld[:, :50, :50], sizes)
    for locus_beta, locus_se in zip(beta, se):
        print(run_locus(locus_beta, locus_se, ld, sizes))


main(Path(sys.argv[1]))
