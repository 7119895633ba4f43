"""Static covariates, which are held as channels that are constant along each path."""

from collections.abc import Sequence

import numpy as np

from .._typing import BoolArray
from .labels import list_categories
from .packed import Paths


def find_static_channels(paths: Paths) -> BoolArray:
    """Return which channels are constant within every path, and differ between paths."""
    firsts = paths.points[paths.offsets[:-1]]
    static = (firsts == paths.points[paths.offsets[1:] - 1]).all(axis=0)
    static &= (firsts != firsts[0]).any(axis=0) & (len(paths.points) > len(paths))
    for channel in np.flatnonzero(static):
        expected = np.repeat(firsts[:, channel], paths.lengths)
        static[channel] = (paths.points[:, channel] == expected).all()
    return static


def unify_channels(collections: Sequence[Paths], names: Sequence[str]) -> list[Paths]:
    """Give all collections the channels of the first, with the categories that any of them has."""
    first = collections[0]
    if categories := {label for paths in collections for label in list_categories(paths.channels)}:
        first = first.encode_categories(sorted(categories, key=str))
    return [
        paths.match_channels(first.n_channels, first.channels, name, names[0])
        for paths, name in zip(collections, names, strict=True)
    ]
