"""Open what pipeline.yaml wrote, with NumPy alone."""

from pathlib import Path

import numpy as np

with np.load(Path(__file__).parent / "out/mixed.npz") as arrays:
    for name in ("fired_on", "grams", "serial"):
        print(name, repr(arrays[name]))
