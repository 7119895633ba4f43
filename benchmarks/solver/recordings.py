"""Real paths, as the default kernel sees them.

A directory holds an .npz file for each set, whose ``X_train`` and ``X_test`` are (paths, steps,
channels) and padded with NaN. The UCR and UEA archives, at timeseriesclassification.com, have such
sets, and sktime's ``load_UCR_UEA_dataset`` fetches them.
"""

from pathlib import Path

import numpy as np

from sksig import SignatureKernel


def load_recordings(directory, static_kernel="rbf", max_paths=400, max_steps=500):
    """Yield each set's name and paths: cut to one length, at the learned scale, and with time."""
    for file in sorted(Path(directory).glob("*.npz")):
        with np.load(file) as data:
            parts = data["X_train"], data["X_test"]
        length = min(int((~np.isnan(part[..., 0])).sum(axis=1).min()) for part in parts)
        length = min(length, max_steps)
        X = np.concatenate([part[:, :length] for part in parts]).astype(np.float64)
        X = X[np.random.default_rng(0).permutation(len(X))[:max_paths]]
        try:
            kernel = SignatureKernel(static_kernel).fit(X[:64])
        except ValueError as error:
            print(f"{file.stem} is refused under {static_kernel}: {error}")
            continue
        times = np.broadcast_to(np.linspace(0, 1, length)[:, None], (len(X), length, 1))
        yield file.stem, np.concatenate([(X - kernel.offset_) * kernel.scale_, times], axis=2)
