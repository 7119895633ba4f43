"""Validate the classifier's parameters, and build the rules that they describe."""

from typing import NamedTuple, Protocol

from sklearn.frozen import FrozenEstimator

from ..._limits import MAX_LAGS
from ..._parallel import count_workers
from ..._validation import check_choice, check_integer, check_real, check_verbose
from ...kernels import BaseKernel, check_kernel
from .._arma.order_selection import Order
from .._input_checks import check_order_config
from .bayes import BayesRule
from .decision import LinearRule
from .residual_measures import ResidualMeasureRule
from .signature import SignatureTrainer

_MEASURE_NAMES = ("mmd", "kurtosis", "hsic")
_RULE_NAMES = ("auto", "bayes", *_MEASURE_NAMES, "signature")


class RuleParameters(Protocol):
    """The parameters of ``TimeDirectionClassifier`` that configure its rule."""

    rule: str
    order: Order | str
    max_order: Order
    criterion: str
    confidence: float
    alpha: float
    delta: float
    lags: int
    path_kernel: BaseKernel | FrozenEstimator | None
    C: float
    n_jobs: int | None
    verbose: int


class RuleConfig(NamedTuple):
    """The value of ``rule``, and the two candidates that it selects between."""

    name: str
    linear_rule: LinearRule
    trainer: SignatureTrainer


def check_rule_config(parameters: RuleParameters) -> RuleConfig:
    """Validate every parameter, including those that the selected rule does not use."""
    name = check_choice(parameters.rule, "rule", _RULE_NAMES)
    order_config = check_order_config(parameters.order, parameters.max_order, parameters.criterion)
    confidence = check_real(parameters.confidence, "confidence", 0.51, 1)
    alpha = check_real(parameters.alpha, "alpha", 0, 1)
    delta = check_real(parameters.delta, "delta", 0, 1, closed=True)
    lags = check_integer(parameters.lags, "lags", 1, MAX_LAGS)
    n_jobs = parameters.n_jobs
    path_kernel = check_kernel(parameters.path_kernel, "path_kernel", n_jobs)
    count_workers(n_jobs)
    C, verbose = check_real(parameters.C, "C"), check_verbose(parameters.verbose)

    linear_rule: LinearRule
    if name in _MEASURE_NAMES:
        linear_rule = ResidualMeasureRule(
            name=name, order_config=order_config, alpha=alpha, delta=delta, lags=lags
        )
    else:
        linear_rule = BayesRule(order_config=order_config, alpha=alpha, confidence=confidence)
    trainer = SignatureTrainer(
        path_kernel=None if parameters.path_kernel is None else path_kernel,
        is_frozen=isinstance(parameters.path_kernel, FrozenEstimator),
        C=C,
        lags=lags,
        confidence=confidence,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    return RuleConfig(name, linear_rule.with_n_jobs(n_jobs, verbose), trainer)
