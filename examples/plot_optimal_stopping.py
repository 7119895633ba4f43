"""
The value of stopping a fractional Brownian motion
==================================================

How much can be gained by stopping a process at the right moment? That depends on what its past
says about its future, which is what the MMD of order 2 measures. This compares the four models of
Salvi et al. (2021), and the default, on simulated bags labelled with their optimal stopping values.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.model_selection import GridSearchCV

from sksig import DistributionKernelRidge, SignatureKernel
from sksig.datasets import make_optimal_stopping_bags

bags, value, hurst = make_optimal_stopping_bags(24, 400, return_hurst=True, random_state=0)
test = np.arange(24) % 3 == 1

# %%
# The baselines flatten each path to a vector, and need a length scale. The signature kernels learn
# their scale. Landmarks keep the cost linear in the number of paths.
grid = {"path_kernel__length_scale": [0.5, 2.0]}
shared = {"n_components": 200, "random_state": 0}
models = {
    name: GridSearchCV(
        DistributionKernelRidge(order=1, path_kernel=kernel, **shared),
        grid,
        scoring="neg_mean_squared_error",
        cv=[(np.flatnonzero(np.arange(16) % 4 != k), np.arange(k, 16, 4)) for k in range(4)],
    )
    for name, kernel in (("RBF", RBF()), ("Matérn 3/2", Matern(nu=1.5)))
}
for order in 1, 2:
    model = DistributionKernelRidge(order=order, path_kernel=SignatureKernel(), **shared)
    models[f"Signature, order {order}"] = model
models["Default"] = DistributionKernelRidge()

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.plot(hurst, value, color="gray", label="Least-squares Monte Carlo")
for (name, model), marker in zip(models.items(), "v^so*", strict=True):
    predicted = model.fit(bags[~test], value[~test]).predict(bags[test])
    error = np.mean((predicted - value[test]) ** 2)
    print(f"{name}: test MSE {error:.1e}")
    ax.plot(hurst[test], predicted, marker, fillstyle="none", label=f"{name}: MSE {error:.1e}")
ax.set(xlabel="Hurst exponent", ylabel="Optimal stopping value")
ax.legend()
plt.show()
