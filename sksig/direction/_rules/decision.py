"""The interface of a rule, and its result for one series."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np

from ..._paths import Paths
from ..._typing import FloatArray
from .._arma.order_selection import Order, OrderConfig

#: A shorter series gets no verdict, because the goodness-of-fit tests have no power on it.
MIN_VERDICT_LENGTH = 20
# An unreliable probability keeps this fraction of its distance from 1/2, and so its direction.
_SHRINKAGE_FACTOR = 0.01


class Reason(StrEnum):
    """Why a series is undecided. The values are those that ``diagnose`` reports."""

    NONE = ""
    CONSTANT = "constant series"
    TOO_SHORT = "too short"
    NO_NOISE = "no noise"
    GAUSSIAN = "noise looks Gaussian"
    MISSPECIFIED = "no linear model fits"
    LOW_CONFIDENCE = "weak evidence"
    SINGLE_INNOVATION = "rests on one shock"
    MARGINAL_TRANSFORM = "rests on the scale of the values"


class Decision(NamedTuple):
    """The result for one series. Positive scores favour forward; pairs are (forward, backward)."""

    score: float = 0.0
    log_odds: float = 0.0
    reason: Reason = Reason.NONE
    order: Order = (-1, -1)
    #: The statistic that the rule compares between the directions.
    measures: tuple[float, float] = (math.nan, math.nan)
    independence_pvalues: tuple[float, float] = (math.nan, math.nan)
    gaussianity: float = math.nan


@dataclass(frozen=True, kw_only=True)
class DirectionRule(ABC):
    """A decision rule with validated parameters."""

    name: str
    n_jobs: int | None = None
    verbose: int = 0

    @abstractmethod
    def decide_directions(self, series: Paths) -> list[Decision]:
        """Return the full decision for each series."""

    def compute_scores(self, series: Paths) -> FloatArray:
        """Return only ``Decision.score`` for each series, which a rule may compute faster."""
        return np.array([decision.score for decision in self.decide_directions(series)])

    def with_n_jobs(self, n_jobs: int | None, verbose: int) -> Self:
        return replace(self, n_jobs=n_jobs, verbose=verbose)


@dataclass(frozen=True, kw_only=True)
class LinearRule(DirectionRule):
    """A rule that fits a linear model to each series, and needs no training."""

    order_config: OrderConfig
    #: The significance level of the tests of independence of the residuals.
    alpha: float

    @abstractmethod
    def check_series(self, series: Paths) -> None:
        """Raise ValueError if ``series`` has too many channels or time steps to be scored."""


def round_to_zero(score: float) -> float:
    """Return zero for a ``score`` whose sign is rounding error."""
    return score if abs(score) > 1e-12 else 0.0


def shrink_log_odds(log_odds: float) -> float:
    """Shrink unreliable ``log_odds`` towards zero, keeping their sign."""
    return round_to_zero(2 * math.atanh(_SHRINKAGE_FACTOR * math.tanh(log_odds / 2)))
