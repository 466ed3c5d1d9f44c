"""Time and peak memory of Dawid-Skene up to 5 million ratings and 1,000 labels.

Each size runs in a fresh process. Name ratings or labels as an argument to run only that axis.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import bayes_raters as br
from benchmarks.common import show

AXES = {
    "ratings": [
        (pooled, size // 5, size // 500, 5)
        for pooled in (True, False)
        for size in (50_000, 500_000, 5_000_000)
    ],
    "labels": [(True, 2000, 50, labels) for labels in (15, 120, 300, 1000)],
}


def measure(hierarchical, items, raters, labels):
    data = br.simulate_dawid_skene(items, raters, labels, 5, random_seed=0)
    model = br.DawidSkene(hierarchical=hierarchical)
    model.fit(br.simulate_dawid_skene(random_seed=0))  # Imports are not timed.
    start = time.process_time()
    found = model.fit(data).consensus()
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "model": model.call(),
        "ratings": len(data),
        "raters": raters,
        "labels": labels,
        "processor seconds": seconds,
        "peak GB": peak / (1e9 if sys.platform == "darwin" else 1e6),
        "accuracy": (found == data.gold).mean(),
    }


def main(names):
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in names or AXES:
            jobs = [pool.submit(measure, *shape) for shape in AXES[name]]
            show([job.result() for job in jobs])


if __name__ == "__main__":
    main(sys.argv[1:])
