"""
Two processes that differ only in what they reveal
==================================================

Both processes end at ``0.1 w``, where ``w`` is a coin toss. The second has a first increment of
``w / 500000``: too small to change its distribution visibly, but enough to reveal its end point. A
trader could tell the two apart, and so can the MMD of order 2. That of order 1 cannot.
"""

# %%
import matplotlib.pyplot as plt

from sksig import SignatureKernel, mmd_test
from sksig.datasets import make_filtration_paths
from sksig.plot import NullDistributionDisplay

X, Y = make_filtration_paths(100, n=5e5, random_state=0)

# %%
# This is the test of Salvi et al. (2021), on one kernel. A leak this faint needs a sharp kernel and
# a small ridge, because the ridge sets how weak a signal the conditioning ignores.
options = {
    "path_kernel": SignatureKernel(gamma=1e5, scale=1.0, normalize=False),
    "lifted_kernel": SignatureKernel(gamma=0.25, scale=1.0, normalize=False),
    "ridge": 1e-8,
}
figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for order, ax in enumerate(axes, 1):
    result = mmd_test(X, Y, order=order, random_state=0, **options)
    print(f"Order {order}: p = {result.pvalue:.3f}")
    NullDistributionDisplay.from_result(result, ax=ax)
    ax.set_title(f"Order {order}")
plt.show()

# %%
# The default test needs no such choices, as it standardises the increments at each time step.
result = mmd_test(X, Y, order=2, random_state=0)
print(f"Default: p = {result.pvalue:.3f}")
