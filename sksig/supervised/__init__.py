"""Classification and regression of paths, with nothing to tune."""

from ._classifier import SignatureClassifier
from ._model import MultiscaleModel
from ._regressor import SignatureRegressor

__all__ = ["MultiscaleModel", "SignatureClassifier", "SignatureRegressor"]
