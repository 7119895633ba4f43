"""``method="features"``: tests and regression on explicit path features, in many feature groups."""

from .features_method import FeaturesMethod

__all__ = ["FeaturesMethod"]
