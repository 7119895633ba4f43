"""What the classifier and the regressor share."""

from typing import ClassVar, override

from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._cross_validation import CrossValidator
from .._estimator import Estimator
from .._input import validate_paths
from .._parallel import count_workers
from .._paths import Paths, UniqueSamples
from .._stats.folds import Folds
from .._stats.ridge import Ridge
from .._typing import BoolArray, Collection, Seed
from .._validation import check_verbose
from ._ensemble import Ensemble, Predictions


class MultiscaleEstimator(Estimator):
    """The parameters are documented on the subclasses."""

    __metadata_request__fit: ClassVar = {"groups": True}

    cv: CrossValidator
    random_state: Seed
    n_jobs: int | None
    verbose: int

    @override
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit_ensemble(
        self,
        paths: Paths,
        merged: UniqueSamples,
        folds: Folds | None,
        scored_mask: BoolArray | bool = True,
    ) -> Ridge:
        """Return the ridge, which has the held-out predictions of the whole ensemble."""
        count_workers(self.n_jobs)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        data = (paths.take(merged.support), merged.targets, merged.weights / merged.weights.mean())
        self._ensemble = Ensemble.fit(
            *data, seed, self.n_jobs, check_verbose(self.verbose), scored_mask, folds
        )
        model, self.forest_weight_ = self._ensemble.model, self._ensemble.forest_weight
        self.views_, self.alpha_ = model.group_weights, model.ridge.alpha
        return model.ridge

    def _predict_scaled(self, X: Collection, with_variances: bool = False) -> Predictions:
        check_is_fitted(self)
        paths = validate_paths(self, X, reset=False)
        return self._ensemble.predict(paths, with_variances, self.n_jobs, self.verbose)
