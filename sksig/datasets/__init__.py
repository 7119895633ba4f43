"""Seeded simulators of processes whose properties are known."""

from ._filtration import make_filtration_bags, make_filtration_paths
from ._fractional import make_fractional_brownian_motion, make_rough_bergomi
from ._graphs import make_sde_graph, make_springs
from ._series import make_arma_series, make_logistic_series, reverse_half
from ._stopping import make_optimal_stopping_bags

__all__ = [
    "make_arma_series",
    "make_filtration_bags",
    "make_filtration_paths",
    "make_fractional_brownian_motion",
    "make_logistic_series",
    "make_optimal_stopping_bags",
    "make_rough_bergomi",
    "make_sde_graph",
    "make_springs",
    "reverse_half",
]
