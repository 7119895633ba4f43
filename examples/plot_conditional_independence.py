"""
Is there a link, or only a common cause?
========================================

Two assets follow the same market, so their paths are dependent. :class:`~sksig.HSCICTest` asks
whether any dependence is left once the market's whole path is known.
"""

# %%
# We simulate 150 independent days. The market drives the drift of assets A and B, and A also
# drives asset C.
import matplotlib.pyplot as plt
import numpy as np

from sksig import HSCICTest
from sksig.plot import NullDistributionDisplay

rng = np.random.default_rng(0)
n_days, n_steps = 150, 20


def simulate_diffusion(drift):
    noise = rng.standard_normal((n_days, n_steps)) / np.sqrt(n_steps)
    return (drift / n_steps + noise).cumsum(axis=1)


market = simulate_diffusion(0)
a, b = simulate_diffusion(3 * market), simulate_diffusion(3 * market)
c = simulate_diffusion(3 * market + 1.5 * a)

# %%
# Both B and C depend on A. Given the market, only C does.
tests = {
    "A and B": HSCICTest().fit(a, b),
    "A and B, given the market": HSCICTest().fit(a, b, Z=market),
    "A and C, given the market": HSCICTest().fit(a, c, Z=market),
}

fig, axes = plt.subplots(1, 3, figsize=(10, 3), layout="constrained")
for ax, (title, test) in zip(axes, tests.items(), strict=True):
    NullDistributionDisplay.from_estimator(test, ax=ax)
    ax.set_title(title)
plt.show()

# %%
# What is conditioned on matters. The market's closing value alone leaves the rest of its path as
# a hidden cause of both A and B.
print(f"Given the close only: p = {HSCICTest().fit(a, b, Z=market[:, -1]).pvalue_:.2g}")

# %%
# Several conditions go in a list, and may mix paths, numbers and labels.
weekday = np.resize(["Mon", "Tue", "Wed", "Thu", "Fri"], n_days)
print(
    f"Given the market and the weekday: p = {HSCICTest().fit(a, b, [market, weekday]).pvalue_:.2g}"
)
