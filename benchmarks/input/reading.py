"""Time the reading of panels of paths with 20 irregular steps and two channels.

python -m benchmarks.input.reading
"""

import time

import numpy as np
import pandas as pd

from sksig import split_paths
from sksig._input import as_paths

N_STEPS = 20


def make_long_table(n_paths, spelling):
    rng = np.random.default_rng(0)
    days = rng.integers(1, 9, size=(n_paths, N_STEPS)).cumsum(axis=1).ravel()
    dates = pd.date_range("2020-01-01", periods=days.max() + 1)
    times = {"numbers": days, "dates": dates[days], "text": dates.strftime("%m/%d/%Y")[days]}
    ids = np.repeat([f"p{i}" for i in range(n_paths)], N_STEPS)
    a, b = rng.normal(size=(2, len(ids)))
    return pd.DataFrame({"id": ids, "time": times[spelling], "a": a, "b": b})


def measure_seconds(function, data, repeats):
    """Return the least processor time of several calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(data)
        times.append(time.process_time() - start)
        del result
    return min(times)


def measure_forms(n_paths):
    tables = {
        spelling: make_long_table(n_paths, spelling) for spelling in ("numbers", "dates", "text")
    }
    times = {
        f"panel, times as {spelling}": measure_seconds(as_paths, table.set_index(["id", "time"]), 5)
        for spelling, table in tables.items()
    }
    times["split_paths on a long table"] = measure_seconds(split_paths, tables["dates"], 3)
    times["the list that it returns"] = measure_seconds(as_paths, split_paths(tables["dates"]), 3)
    return times


if __name__ == "__main__":
    small, large = measure_forms(10_000), measure_forms(100_000)
    print(f"{'':30}{'10,000':>9}{'100,000':>9}  ratio")
    for job in small:
        print(f"{job:30}{small[job]:8.3f}s{large[job]:8.3f}s{large[job] / small[job]:7.1f}")
