"""Simulates the haplotypes of the two synthetic panels. data-raw/panels.R runs it.

The CASP8-like region is matched to the published study on allele frequencies and LD alone: no
trait is simulated and nothing is fine-mapped. Each candidate region has more variants than are
needed. Its causal pairs are picked first, then the other variants so that they give each causal
one the right number of proxies.
"""

import sys
from pathlib import Path

import msprime
import numpy as np

SAMPLE_COUNT = 283
SEEDS = range(1, 2001)
FILTERED_COUNT = 80
PROXY_R2 = np.array([0.95, 0.9, 0.8, 0.5, 0.3, 0.2])
# For each causal pair: Table 1's r^2 / r^2max, then each SNP's minor allele frequency and its
# number of proxies above each of PROXY_R2 in the authors' data sets.
PAIRS = {
    "low": (0.03, (0.33, [0, 0, 2, 5, 9, 15]), (0.08, [0, 0, 0, 0, 0, 1])),
    "high": (0.92, (0.28, [0, 1, 2, 7, 13, 20]), (0.10, [0, 0, 1, 3, 5, 13])),
}


def build_european_demography():
    """Growth after an out-of-Africa bottleneck; times are in generations."""
    demography = msprime.Demography()
    demography.add_population(initial_size=40000, growth_rate=0.003)
    demography.add_population_parameters_change(time=900, initial_size=2500, growth_rate=0)
    demography.add_population_parameters_change(time=4000, initial_size=12000)
    return demography


def simulate_haplotypes(rates, mutation_rate, seed):
    """Positions, and haplotypes x SNPs of minor alleles."""
    trees = msprime.sim_ancestry(
        SAMPLE_COUNT, demography=build_european_demography(), recombination_rate=rates, random_seed=seed
    )
    trees = msprime.sim_mutations(
        trees, rate=mutation_rate, model=msprime.BinaryMutationModel(), random_seed=seed
    )
    alleles = trees.genotype_matrix().T
    alleles = np.where(alleles.mean(axis=0) > 0.5, 1 - alleles, alleles)
    is_polymorphic = alleles.any(axis=0)
    return trees.sites_position[is_polymorphic].astype(int) + 1, alleles[:, is_polymorphic]


def prune_variants(r2, frequency):
    """The SNPs left by the study's filters: MAF of 0.01 or more, and r^2 of 0.99 or less."""
    kept = []
    for snp in np.flatnonzero(frequency >= 0.01):
        if not (r2[snp, kept] > 0.99).any():
            kept.append(snp)
    return np.array(kept)


def find_best_pair(r, frequency, ratio, common, rare):
    """The loss and the indices of the two SNPs that best match one row of Table 1."""
    r2_max = np.outer((1 - frequency) / frequency, frequency / (1 - frequency))
    loss = (frequency[:, None] - common[0]) ** 2 + 4 * (frequency - rare[0]) ** 2
    loss = (loss + (r**2 / r2_max - ratio) ** 2) / 0.01**2
    loss[r <= 0] = np.inf
    return loss.min(), np.unravel_index(loss.argmin(), loss.shape)


def choose_tags(r, copies, causal, rng):
    """The loss and the indices of FILTERED_COUNT SNPs: a random draw, improved by swaps."""
    targets = np.array([snp[1] for pair in PAIRS.values() for snp in pair[1:]])
    is_proxy = r[:, causal, None] ** 2 > PROXY_R2
    is_proxy[causal, range(len(causal))] = False
    probabilities = copies.astype(float)
    probabilities[causal] = 0
    probabilities /= probabilities.sum()

    def compute_loss(tags):
        counts = is_proxy[causal + tags].sum(axis=0)
        return ((counts - targets) ** 2 / (1 + targets)).sum()

    tags = list(rng.choice(len(r), FILTERED_COUNT - len(causal), replace=False, p=probabilities))
    for other in rng.choice(len(r), 2500, p=probabilities):
        swapped = tags.copy()
        swapped[rng.integers(len(tags))] = other
        if other not in tags and compute_loss(swapped) < compute_loss(tags):
            tags = swapped
    return compute_loss(tags), causal + tags


def simulate_casp8_candidate(rates, seed):
    """The loss of one region, its 412 SNPs, and which of them are causal."""
    positions, alleles = simulate_haplotypes(rates, 4e-8, seed)
    frequency, r = alleles.mean(axis=0), np.corrcoef(alleles.T)
    distinct = prune_variants(r**2, frequency)
    copies, r = r[distinct] > 1 - 1e-9, r[np.ix_(distinct, distinct)]
    pairs = [find_best_pair(r, frequency[distinct], *target) for target in PAIRS.values()]
    loss = sum(loss for loss, _ in pairs)
    if loss > 6 or len(distinct) <= FILTERED_COUNT:
        return (np.inf,)
    rng = np.random.default_rng(seed)
    causal = [snp for _, pair in pairs for snp in pair]
    proxy_loss, tags = choose_tags(r, copies.sum(axis=1), causal, rng)
    # The remaining SNPs are those that the filters remove: duplicates of the tags, and rare SNPs.
    filtered_out = np.flatnonzero(copies[tags].any(axis=0) | (frequency < 0.01))
    filtered_out = rng.choice(np.setdiff1d(filtered_out, distinct[tags]), 412 - FILTERED_COUNT, replace=False)
    chosen = np.union1d(distinct[tags], filtered_out)
    roles = [f"{name}_{role}" for name in PAIRS for role in ["common", "rare"]]
    roles = dict(zip(np.searchsorted(chosen, distinct[causal]), roles))
    return loss + proxy_loss, positions[chosen], alleles[:, chosen], roles


def write_sites(path, rates, positions, alleles, roles):
    with open(path, "w") as out:
        print("position cm role alleles", file=out)
        for index, position in enumerate(positions):
            cm = 100 * rates.get_cumulative_mass(position - 1)
            column = "".join(map(str, alleles[:, index]))
            print(position, cm, roles.get(index, "NA"), column, file=out)


def main(output_directory):
    # 0.05 cM in 200 kb, and 0.73 cM in 1.07 Mb with four hotspots: the lengths around CASP8.
    block = msprime.RateMap.uniform(200_000, 2.5e-9)
    edges = [0, 150, 152, 400, 402, 720, 722, 930, 932, 1070]
    wide = msprime.RateMap(position=np.array(edges) * 1000, rate=[2.5e-9, 5.8e-7] * 4 + [2.5e-9])

    loss, *region = min((simulate_casp8_candidate(block, seed) for seed in SEEDS), key=lambda x: x[0])
    print(f"The best region has loss {loss:.1f}")
    write_sites(output_directory / "casp8.txt", block, *region)

    positions, alleles = simulate_haplotypes(wide, 1.25e-8, seed=1)
    # An array and imputation miss the rarest variants.
    typed = np.flatnonzero(alleles.sum(axis=0) >= 3)
    chosen = np.sort(np.random.default_rng(1).choice(typed, 1733, replace=False))
    write_sites(output_directory / "icogs.txt", wide, positions[chosen], alleles[:, chosen], {})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
