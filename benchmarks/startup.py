"""How long small jobs take from the shell, beside ``import pandas``.

Run as ``python -m benchmarks.startup``. Each command is run once to fill the caches, and then the
commands take turns, so that a change in the machine's load falls on all of them.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import bayes_raters as br
from benchmarks.common import show, timed

ROUNDS = 5
BASELINE = "import pandas"
TARGETS = {
    BASELINE: 1,
    "import bayes_raters": 1.5,
    "--help": 1.5,
    "compare --help": 1.5,
    "consensus ratings.csv": 5,
    "consensus five.csv": 5,
    "consensus ratings.csv --model weighted-vote": 5,
    "consensus ratings.csv --model mrcl --items items.csv": 5,
    "fit dawid-skene ratings.csv --out fit.nc": 5,
    "fit mrcl ratings.csv --items items.csv --out fit.nc": 5,
    "fit mrcl five.csv --items items.csv --out fit.nc": 5,
}


def write_tables(folder):
    """10,000 ratings of 2,000 items by 40 raters, with 20 features: of two labels, and of five."""
    for name, classes in {"ratings": 2, "five": 5}.items():
        data = br.simulate(2000, 40, 20, 5, classes=classes, random_seed=0)
        data.to_frame().to_csv(folder / f"{name}.csv", index=False)
    data.item_table.table.round(4).to_csv(folder / "items.csv")


def run(line, folder):
    words = ["-c", line] if line.startswith("import") else ["-m", "bayes_raters", *line.split()]
    # An installed package has its bytecode.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    subprocess.run(
        [sys.executable, *words], cwd=folder, env=environment, check=True, capture_output=True
    )


def main():
    with TemporaryDirectory() as folder:
        write_tables(Path(folder))
        first, *later = (
            {line: timed(partial(run, line, folder))[1] for line in TARGETS}
            for _ in range(1 + ROUNDS)
        )
    best = {line: min(times[line] for times in later) for line in TARGETS}
    rows = [
        {
            "command": line,
            "first run": first[line],
            "seconds": best[line],
            "ratio": best[line] / best[BASELINE],
            "target": target,
        }
        for line, target in TARGETS.items()
    ]
    show(rows, 2)


if __name__ == "__main__":
    main()
