"""Time and peak memory of Dawid-Skene up to 5 million ratings, each size in a fresh process."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import bayes_raters as br
from benchmarks.common import show, timed


def measure(hierarchical, ratings):
    data = br.simulate_dawid_skene(ratings // 5, ratings // 500, 5, 5, random_seed=0)
    model = br.DawidSkene(hierarchical=hierarchical)
    labels, seconds = timed(lambda: model.fit(data).consensus())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "model": model.call(),
        "ratings": ratings,
        "raters": len(data.raters),
        "seconds": seconds,
        "peak GB": peak / (1e9 if sys.platform == "darwin" else 1e6),
        "accuracy": (labels == data.gold).mean(),
    }


def main():
    sizes = (50_000, 500_000, 5_000_000)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        jobs = [pool.submit(measure, pooled, size) for pooled in (True, False) for size in sizes]
        show([job.result() for job in jobs])


if __name__ == "__main__":
    main()
