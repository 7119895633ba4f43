"""Type I error rates on pairs of real series that cannot be related.

python -m benchmarks.causal.real_nulls DANUBE.npz EEG.npz [--pairs 300] [--first-seed 0]

The two series of a pair come from different domains, and share one daily index. A dated source is
shifted by whole years, so its seasons stay in phase, and is filled forward to days. The EEG gives
one value for each day. DANUBE.npz holds ``X`` (1, gauges, days) and ``dates``, and EEG.npz holds
``channels`` (channels, steps). The other sources come with arch and statsmodels.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from arch.data import nasdaq, sp500, wti
from statsmodels.datasets import co2, elec_equip, elnino

from sksig import HSCICTest, LocalIndependenceGraph

DAY_COUNTS = (500, 1000, 2000)
DAYS_PER_YEAR = 365.25


def fill_to_days(series):
    return series.dropna().asfreq("D").ffill()


def load_domains(danube_file, eeg_file):
    """Return the series of each domain: pandas Series if they are dated, and otherwise arrays."""
    danube, market = np.load(danube_file), sp500.load()
    dates = pd.to_datetime(danube["dates"])
    prices = [market["Close"], nasdaq.load()["Close"], wti.load().iloc[:, 0]]
    returns = [np.log(series.dropna()).diff() for series in prices]
    sea_temperatures = elnino.load_pandas().data.drop(columns="YEAR").to_numpy().ravel()
    months = pd.date_range("1950-01-01", periods=len(sea_temperatures), freq="MS")
    climate = [co2.load_pandas().data["co2"], pd.Series(sea_temperatures, months)]
    economy = [*prices, *returns, market["Volume"], elec_equip.load_pandas().data.iloc[:, 0]]
    return {
        "Danube": [pd.Series(gauge, dates) for gauge in danube["X"][0]],
        "economy": [fill_to_days(series) for series in economy],
        "climate": [fill_to_days(series) for series in climate],
        "EEG": list(np.load(eeg_file)["channels"]),
    }


def draw_window(source, index, rng):
    """Return values for ``index``, which for a dated source start on the same day of the year."""
    starts = np.arange(len(source) - len(index) + 1)
    if isinstance(source, pd.Series):
        offset = (index[0] - source.index[0]).days
        anniversaries = np.round(offset + DAYS_PER_YEAR * np.arange(-80, 80)).astype(int)
        starts = np.intersect1d(starts, anniversaries)
    start = rng.choice(starts)
    return np.asarray(source, dtype=float)[start : start + len(index)]


def draw_pair(domains, seed):
    """Return the names of two domains, and a frame with a series from each."""
    rng = np.random.default_rng(seed)
    names = sorted(rng.choice(list(domains), 2, replace=False))
    first_day = pd.Timestamp("2000-01-01") + pd.Timedelta(days=int(rng.integers(365)))
    index = pd.date_range(first_day, periods=rng.choice(DAY_COUNTS))
    sources = {name: domains[name][rng.integers(len(domains[name]))] for name in names}
    columns = {name: draw_window(source, index, rng) for name, source in sources.items()}
    return " and ".join(names), pd.DataFrame(columns, index)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("danube_file", type=Path)
    parser.add_argument("eeg_file", type=Path)
    parser.add_argument("--pairs", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    domains, results = load_domains(args.danube_file, args.eeg_file), defaultdict(list)
    for seed in range(args.first_seed, args.first_seed + args.pairs):
        name, frame = draw_pair(domains, seed)
        test = HSCICTest(random_state=seed).fit(frame.iloc[:, 0], frame.iloc[:, 1])
        graph = LocalIndependenceGraph(random_state=seed).fit(frame)
        edges = graph.adjacency_matrix_.any(), graph.instantaneous_matrix_.any()
        for key in name, "all":
            results[key].append((test.reject_, *edges, np.isnan(test.pvalue_)))
    print(f"{'':22} pairs rejected directed instantaneous untestable")
    for name, rows in sorted(results.items()):
        print(f"{name:22} {len(rows):5}", *(f"{rate:8.3f}" for rate in np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
