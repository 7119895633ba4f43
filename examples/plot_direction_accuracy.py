"""
When can the direction of time be told?
=======================================

A linear series shows its direction only if its noise is not Gaussian and its values are serially
dependent. This example redraws Figure 3 of Hernández-Lobato, Morales-Mombiela and Suárez, with
the Bayes rule beside their three. The noise is ``sign(Z) |Z|^r``, which is Gaussian at ``r = 1``.
"""

# %%
# Every simulated series runs forward, so accuracy is the fraction classified as forward. With 50
# series to a point, its standard error is at most 0.07.
import matplotlib.pyplot as plt
import numpy as np

from sksig import TimeDirectionClassifier
from sksig.datasets import make_arma_series

RULES = ("bayes", "mmd", "kurtosis", "hsic")


def compute_accuracies(n_steps, ar, ma, power, lags=1):
    X = make_arma_series(50, n_steps, ar=ar, ma=ma, power=power, random_state=0)
    order = (len(ar), len(ma))
    return [
        TimeDirectionClassifier(rule, order=order, lags=lags).fit(X).score(X, ["forward"] * len(X))
        for rule in RULES
    ]


# %%
# The top row is AR(1) with 100 steps. Accuracy peaks near the dotted lines at
# :math:`|\phi| = 0.618`, and falls towards chance near white noise and unit roots. The bottom row
# is ARMA(2, 2) with 200 steps, where every rule falls to chance at Gaussian noise.
figure, axes = plt.subplots(2, 3, figsize=(11, 6.5), sharey=True, layout="constrained")

phis = [-0.98, -0.85, -0.618, -0.25, 0, 0.25, 0.618, 0.85, 0.98]
for ax, power in zip(axes[0], (0.75, 1.25, 1.5), strict=True):
    ax.plot(phis, [compute_accuracies(100, [phi], [], power) for phi in phis], ".-")
    ax.set(title=f"AR(1), r = {power}", xlabel=r"$\phi$")
    for golden in (-0.618, 0.618):
        ax.axvline(golden, color="grey", linestyle=":")

powers = [0.1, 0.5, 0.75, 1, 1.25, 1.5, 2]
for ax, phi in zip(axes[1], (0.3, 0.618, 0.9), strict=True):
    lags = 2 if phi == 0.3 else 1  # the paper's choice for the HSIC test
    curves = [compute_accuracies(200, [phi, -0.3], [-0.29, 0.5], power, lags) for power in powers]
    ax.plot(powers, np.array(curves), ".-")
    ax.set(title=rf"ARMA(2, 2), $\phi_1$ = {phi}", xlabel="r")

for ax in axes.flat:
    ax.axhline(0.5, color="black", linewidth=0.5)
for ax in axes[:, 0]:
    ax.set(ylabel="Accuracy")
figure.legend(axes[1, 0].lines[: len(RULES)], RULES, loc="outside upper center", ncols=len(RULES))
plt.show()
