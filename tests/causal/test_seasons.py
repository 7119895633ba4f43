import numpy as np
import pandas as pd
import pytest

from sksig._input import as_paths
from sksig.causal._gcm.design import list_channels
from sksig.causal._gcm.projection import remove_projection
from sksig.causal._gcm.seasons import remove_seasons
from support.causal.recordings import simulate_noise

STEPS = np.arange(1200)
DAYS = pd.date_range("2001-01-01", periods=len(STEPS))


def find_seasons(values, index=None):
    paths = as_paths([pd.DataFrame(values.T, index)])
    return remove_seasons(list_channels(paths), paths)


@pytest.mark.parametrize("memory", [0, 0.9, 1])
def test_series_without_a_season_get_none(memory, rng):
    assert not len(find_seasons(simulate_noise(rng, len(STEPS), memory), DAYS).basis)


@pytest.mark.parametrize(
    ("season", "index", "period"),
    [
        (2.0 * (STEPS % 11 == 3), None, 11),
        (np.sin(2 * np.pi * STEPS / 9.37), None, 9.37),
        (3.0 * (DAYS.day == 25), DAYS, 30.44),
        (2.0 * (pd.bdate_range(DAYS[0], periods=1200).day_of_week == 0), "B", 7),
    ],
)
def test_a_season_is_in_the_span_of_the_basis(season, index, period, rng):
    index = pd.bdate_range(DAYS[0], periods=1200) if isinstance(index, str) else index
    seasons = find_seasons(season + simulate_noise(rng, len(STEPS)), index)
    remainder = remove_projection(season[None] - season.mean(), seasons.basis)
    assert remainder.var() < 0.02 * season.var()
    assert seasons.longest_period == pytest.approx(period, rel=0.01)


def test_a_season_of_the_volatility_is_detected(rng):
    values = rng.normal(size=(2, len(STEPS))) * (1 + (STEPS % 5 == 0))
    assert find_seasons(values).longest_period == 5
