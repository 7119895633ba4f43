"""Select and train the classifier's rule, and infer which label means forward."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

from ..._paths import Paths, compute_path_digests
from ..._stats.subsampling import subsample_indices
from ..._typing import BoolArray, FloatArray
from .config import RuleConfig
from .decision import DirectionRule, LinearRule, Reason
from .signature import SignatureTrainer

# Enough training series to compare the rules, to calibrate one, or to infer the forward label.
_MAX_VALIDATION_SERIES = 200
# The confidence level of the one-sided t-test on the log losses.
_COMPARISON_CONFIDENCE = 0.95
# If its model is rejected on more of the series than this, the linear rule has no precedence.
_MAX_MISFIT_FRACTION = 0.25


class RuleSelection(NamedTuple):
    """The rule that ``fit`` selected."""

    rule: DirectionRule
    #: Whether the rule finds that the series assumed to run forward run backward.
    swaps_labels: bool = False
    #: The accuracy of each rule, if two were compared.
    cv_scores: dict[str, float] | None = None


def select_rule(
    config: RuleConfig,
    series: Paths,
    is_forward: BoolArray,
    *,
    has_labels: bool,
    may_swap_labels: bool,
) -> RuleSelection:
    """Return the trained rule that ``config.name`` selects.

    With ``may_swap_labels``, the names of the labels do not say which one means forward, and
    ``is_forward`` is an assumption that a linear rule can overturn.
    """
    if config.name == "signature":
        training_series, validation_series = _prepare_series(series, is_forward)
        log_odds_scale, _ = config.trainer.cross_validate(validation_series)
        return RuleSelection(config.trainer.fit_rule(training_series, log_odds_scale))
    rule = config.linear_rule
    rule.check_series(series)
    if config.name == "auto" and has_labels:
        return _select_better_rule(rule, config.trainer, series, is_forward, may_swap_labels)
    if not may_swap_labels:
        return RuleSelection(rule)
    _, validation_series = _prepare_series(series, is_forward)
    return RuleSelection(rule, _is_mostly_backward(rule.compute_scores(validation_series)))


def _select_better_rule(
    linear_rule: LinearRule,
    trainer: SignatureTrainer,
    series: Paths,
    is_forward: BoolArray,
    may_swap_labels: bool,
) -> RuleSelection:
    """Return the signature rule if it is better in cross-validation, or else ``linear_rule``."""
    training_series, validation_series = _prepare_series(series, is_forward)
    decisions = linear_rule.decide_directions(validation_series)
    linear_log_odds = np.array([decision.score for decision in decisions])
    swaps_labels = may_swap_labels and _is_mostly_backward(linear_log_odds)
    if swaps_labels:
        linear_log_odds = -linear_log_odds
    log_odds_scale, signature_log_odds = trainer.cross_validate(validation_series)
    cv_scores = {
        linear_rule.name: _compute_accuracy(linear_log_odds),
        "signature": _compute_accuracy(signature_log_odds),
    }
    misfit_fraction = np.mean([decision.reason is Reason.MISSPECIFIED for decision in decisions])
    confidence = _COMPARISON_CONFIDENCE if misfit_fraction <= _MAX_MISFIT_FRACTION else 0.5
    if _is_significantly_better(signature_log_odds, linear_log_odds, confidence):
        return RuleSelection(trainer.fit_rule(training_series, log_odds_scale), False, cv_scores)
    return RuleSelection(linear_rule, swaps_labels, cv_scores)


def _prepare_series(series: Paths, is_forward: BoolArray) -> tuple[Paths, Paths]:
    """Return the distinct series, all running forward, and a subsample for validation."""
    forward = series.reverse_time(~is_forward)
    # Duplicates would leak between the folds of cross-validation.
    _, first_indices = np.unique(compute_path_digests(forward), return_index=True)
    distinct = forward.take(np.sort(first_indices))
    return distinct, distinct.take(subsample_indices(len(distinct), _MAX_VALIDATION_SERIES))


def _is_mostly_backward(scores: FloatArray) -> bool:
    return bool(np.sign(scores).sum() < 0)


def _compute_accuracy(scores: FloatArray) -> float:
    """Return the accuracy on forward series. A score of zero counts as half."""
    return float(np.mean(np.sign(scores) + 1) / 2)


def _is_significantly_better(
    log_odds: FloatArray, baseline_log_odds: FloatArray, confidence: float
) -> bool:
    """Return whether ``log_odds`` on forward series are as accurate, with a lower log loss."""
    if len(log_odds) < 2 or _compute_accuracy(log_odds) < _compute_accuracy(baseline_log_odds):
        return False
    gains = special.log_expit(log_odds) - special.log_expit(baseline_log_odds)
    critical_value = stats.t.ppf(confidence, len(gains) - 1)
    return bool(gains.mean() > critical_value * stats.sem(gains))
