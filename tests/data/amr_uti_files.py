"""Simulated files of AMR-UTI's shape: its names, about 790 features and its sparsity."""

import numpy as np
import pyarrow as pa
from pyarrow import csv

ANTIBIOTICS = ["NIT", "SXT", "CIP", "LVX"]
WINDOWS = ["7", "14", "30", "90", "180", "ALL"]
TESTED = [*ANTIBIOTICS, *(f"AB{number}" for number in range(21))]
# A name with {} for its window, and its windows. An event is in its window and in all longer ones.
FAMILIES = [
    *((f"micro - prev resistance {name} {{}}", WINDOWS[1:]) for name in TESTED),
    *((f"micro - prev organism Organism{number} {{}}", WINDOWS[1:5]) for number in range(11)),
    *((f"medication {{}} - drug {number}", WINDOWS) for number in range(36)),
    *((f"ab subtype {{}} - subtype {number}", WINDOWS) for number in range(16)),
    *((f"ab class {{}} - class {number}", WINDOWS) for number in range(12)),
    *((f"comorbidity {{}} - Condition{number}", WINDOWS[:5]) for number in range(30)),
    ("custom {} - nursing home", WINDOWS[:4]),
]


def write_amr_uti(folder, specimens, seed=0):
    """Write the three files. Resistance follows earlier resistance to the same antibiotic."""
    rng = np.random.default_rng(seed)
    is_train = (rng.random(specimens) < 0.7).astype(np.int8)
    uncomplicated = rng.random(specimens) < 0.15
    shared = {"example_id": rng.permutation(specimens) + 1, "is_train": is_train}
    flagged = shared | {"uncomplicated": uncomplicated.astype(np.int8)}

    features = {
        "demographics - age": rng.integers(18, 91, specimens),
        "demographics - is_white": (rng.random(specimens) < 0.7).astype(np.int8),
        "demographics - is_veteran": (rng.random(specimens) < 0.05).astype(np.int8),
    }
    for number, (name, windows) in enumerate(FAMILIES):
        draw = rng.random(specimens, dtype=np.float32) * len(windows)
        share = 0.15 if number < len(ANTIBIOTICS) else 0.05
        for length, window in enumerate(windows, 1):
            features[name.format(window)] = (draw < share * length).astype(np.int8)
    ward = rng.integers(4, size=specimens)
    for number, name in enumerate(["IP", "OP", "ER", "ICU"]):
        features[f"hosp ward - {name}"] = (ward == number).astype(np.int8)
    for name in TESTED:
        for level in ["granular level", "higher level", "overall"]:
            pressure = rng.integers(40, size=specimens) / 100
            features[f"selected micro - colonization pressure {name} 90 - {level}"] = pressure

    labels = {}
    for name in ANTIBIOTICS:
        risk = 0.1 + 0.5 * features[f"micro - prev resistance {name} ALL"]
        untested = ~uncomplicated & (rng.random(specimens) < 0.1)
        labels[name] = pa.array((rng.random(specimens) < risk).astype(float), mask=untested)
    prescriptions = pa.table(shared | {"prescription": rng.choice(ANTIBIOTICS, specimens)})

    folder.mkdir(parents=True, exist_ok=True)
    csv.write_csv(pa.table(flagged | features), folder / "all_uti_features.csv")
    csv.write_csv(pa.table(flagged | labels), folder / "all_uti_resist_labels.csv")
    csv.write_csv(prescriptions.filter(uncomplicated), folder / "all_prescriptions.csv")
    return folder
