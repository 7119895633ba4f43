import pytest

from sksig._stats import ridge
from sksig.supervised import _model, _weighting


@pytest.fixture(params=["exact", "gram", "stream"])
def regime(request, monkeypatch):
    """Lower the thresholds, so that a small job takes the algorithm of each size regime."""
    if request.param != "exact":
        monkeypatch.setattr(_weighting, "_MAX_EXACT_PATHS", 0)
        monkeypatch.setattr(_weighting, "MAX_WEIGHTING_ROWS", 60)
        monkeypatch.setattr(_model, "MAX_WEIGHTING_ROWS", 60)
    if request.param == "stream":
        monkeypatch.setattr(_model, "_MAX_GRAM_PATHS", 100)
        monkeypatch.setattr(ridge, "_MAX_LEAVE_ONE_OUT_ROWS", 120)
    return request.param
