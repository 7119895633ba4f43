"""Type aliases used across the package."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
#: Of either precision. Explicit features are float32.
type FloatingArray = NDArray[np.floating[Any]]
type IntArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]
type Seed = int | np.random.RandomState | None

#: Paths, bags or variables in any of the forms that ``sksig._input`` reads.
type Collection = Any
