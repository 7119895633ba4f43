"""Names that say what each explicit feature measures, and in which channels."""

from collections.abc import Hashable, Sequence

import numpy as np

from .feature_map import FeatureMap, _Pooler

#: The features of one sequence under each pooling. Its shapelets are ``{0}a``, ``{0}b``, ``{0}c``.
_SEQUENCE_TEMPLATES = {
    "frequency": [f"frequency of shapelet {{0}}{suffix}" for suffix in "abc"],
    "nearest": [f"min distance to shapelet {{0}}{suffix}" for suffix in "abc"],
    "farthest": [f"max distance to shapelet {{0}}{suffix}" for suffix in "abc"],
    "order": [
        "shapelet {0}a before {0}b",
        "shapelet {0}b before {0}c",
        "shapelet {0}a before {0}b before {0}c",
        "earliness of shapelet {0}c",
    ],
}


def _list_sequence_channels(pooler: _Pooler, channels: Sequence[str]) -> list[str]:
    """Return, for each sequence, the channels in which its shapelets have weight."""
    row_channels = pooler.rows // (pooler.extractor.window_spec.window + 1)
    is_used = (pooler.shapelets[:, :-1, 0] != 0).swapaxes(1, 2)  # [group, sequence, row]
    return [
        ", ".join(channels[channel] for channel in np.unique(group_channels[used_rows]))
        for group_channels, group_is_used in zip(row_channels, is_used, strict=True)
        for used_rows in group_is_used
    ]


def _describe_pooling(pooler: _Pooler, pooling: str, channels: Sequence[str]) -> list[str]:
    if pooling in _SEQUENCE_TEMPLATES:
        sequence_channels = _list_sequence_channels(pooler, channels)
        return [
            f"{template.format(sequence)} in {names}"
            for template in _SEQUENCE_TEMPLATES[pooling]
            for sequence, names in enumerate(sequence_channels)
        ]
    if pooling in ("mean", "trend"):
        return [
            f"{pooling} of {channels[first]} times {channels[second]} at lag {later - earlier}"
            for first, earlier, second, later in pooler.pairs.tolist()
        ]
    return [f"{pooling} {index}" for index in range(pooler.sizes[pooling])]


def list_feature_names(feature_map: FeatureMap, channel_labels: Sequence[Hashable]) -> list[str]:
    """Return a distinct name for each feature, which starts with the name of its window spec."""
    channels = [f"channel {c}" if isinstance(c, int) else str(c) for c in channel_labels]
    if len(set(channels)) < len(channels):
        channels = [f"channel {index}" for index in range(len(channels))]
    names = [
        f"{pooler.extractor.window_spec.name}: {description}"
        for pooler in feature_map.poolers
        for pooling in pooler.sizes
        for description in _describe_pooling(pooler, pooling, channels)
    ]
    return [names[column] for column in feature_map.columns]
