"""Write the simulated reading study in examples/data. No patient or reader in it is real.

Ten readers call 240 skin lesions benign or suspicious, four readers a lesion. Juniors rely on size
more than seniors do, reader_04 calls too much suspicious, and reader_09 mostly guesses.
"""

from pathlib import Path

import numpy as np
import pandas as pd

LESIONS, READERS, PANEL = 240, 10, 4
LABELS = np.array(["benign", "suspicious"])
rng = np.random.default_rng(7)

x = rng.standard_normal((LESIONS, 6))
x[:, 1] = 0.4 * x[:, 0] + 0.9 * x[:, 1]
items = pd.DataFrame(
    {
        "item": [f"lesion_{n + 1:03}" for n in range(LESIONS)],
        "asymmetry": (5 + 1.5 * x[:, 0]).round(1),
        "border": (4 + 1.2 * x[:, 1]).round(1),
        "colour_range": (30 + 8 * x[:, 2]).round().astype(int),
        "diameter_mm": (6 * np.exp(0.25 * x[:, 3])).round(1),
        "patient_age": (55 + 12 * x[:, 4]).round().astype(int),
        "brightness": (120 + 15 * x[:, 5]).round().astype(int),
    }
)
risk = x @ [1.9, 1.1, 0.8, 0.4, 0, 0] - 0.8 + rng.normal(0, 0.9, LESIONS)

expertise = np.array([5, 4, 5, 2, 3, 4, 2, 3, 1, 2])
readers = np.array([f"reader_{n + 1:02}" for n in range(READERS)])
sharpness, lean = 0.6 + 0.2 * expertise, rng.normal(0, 0.3, READERS)
sharpness[8], lean[3] = 0.0, 2.5

item = np.repeat(np.arange(LESIONS), PANEL)
rater = np.concatenate([np.sort(rng.permutation(READERS)[:PANEL]) for _ in range(LESIONS)])
score = sharpness[rater] * risk[item] + lean[rater] + 0.5 * (expertise[rater] == 2) * x[item, 3]
said = score + rng.logistic(size=len(item)) > 0

tables = {
    "ratings": {
        "item": items["item"].to_numpy()[item],
        "rater": readers[rater],
        "label": LABELS[said.astype(int)],
        "seconds": (np.where(rater == 8, 6, 25) * rng.lognormal(0, 0.3, len(item))).round(1),
    },
    "items": items,
    "raters": {"rater": readers, "expertise": expertise},
    "gold": {"item": items["item"], "label": LABELS[(risk > 0).astype(int)]},
}
folder = Path(__file__).parent / "data"
folder.mkdir(exist_ok=True)
for name, table in tables.items():
    pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
