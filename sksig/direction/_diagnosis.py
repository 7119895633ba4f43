"""The table that ``TimeDirectionClassifier.diagnose`` returns."""

import numpy as np
from scipy import special
from sklearn.utils import Bunch

from ._rules.decision import Decision


def tabulate_decisions(decisions: list[Decision]) -> Bunch:
    """Return an array for each documented field, with an entry for each decision."""
    scores = np.array([decision.score for decision in decisions])
    reasons = np.array([decision.reason.value for decision in decisions])
    measures = np.array([decision.measures for decision in decisions])
    pvalues = np.array([decision.independence_pvalues for decision in decisions])
    orders = np.array([decision.order for decision in decisions])
    directions = np.where(scores > 0, "forward", "backward")
    return Bunch(
        verdict=np.where(reasons == "", directions, "undecided"),
        reason=reasons,
        probability=special.expit([decision.log_odds for decision in decisions]),
        score=scores,
        forward_evidence=measures[:, 0],
        backward_evidence=measures[:, 1],
        forward_pvalue=pvalues[:, 0],
        backward_pvalue=pvalues[:, 1],
        gaussianity=np.array([decision.gaussianity for decision in decisions]),
        ar_order=orders[:, 0],
        ma_order=orders[:, 1],
    )
