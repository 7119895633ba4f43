"""Tests by the generalised covariance measure (GCM) of Shah and Peters (2020).

Every test has the same stages:

1. ``channel`` computes the features of each channel's past.
2. ``increment_design`` or ``sample_design`` puts them in a ``design``, with an observation for
   each time step or for each sample.
3. ``residuals`` removes the effect of the conditioning set, through ``regression``.
4. ``statistics`` compares products of residuals with their values under random sign flips.

For increments, ``observations`` first removes copies and stale values, ``seasons`` finds the
periodic functions of time, and ``lags`` screens the long lags. ``complete_cases`` keeps filled
values out of the regressions.

``features_method`` and ``kernel_method`` test conditional independence, and
``local_independence`` tests directed edges, whose lags and signs come from ``edge_effects``.
"""
