"""
Calibrate a rough volatility model
==================================

Train on bags simulated from the rough Bergomi model, then read its correlation between price and
volatility off a new bag of prices. The volatility itself is never shown to the model.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

from sksig import DistributionKernelRidge
from sksig.datasets import make_rough_bergomi

rho = np.random.default_rng(0).uniform(-1, 1, 50)
bags = [np.log(make_rough_bergomi(200, 12, rho=r, random_state=i)) for i, r in enumerate(rho)]

# %%
# The regression chooses its feature groups and penalty by leave-one-out, and gives error bars.
model = DistributionKernelRidge().fit(bags[:35], rho[:35])
predicted, std = model.predict(bags[35:], return_std=True)
error = np.sqrt(np.mean((predicted - rho[35:]) ** 2))
print(f"Error: {np.sqrt(model.loo_error_):.3f} by leave-one-out, {error:.3f} on new bags")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
for index, color in (rho.argmin(), "tab:red"), (rho.argmax(), "tab:blue"):
    lines = left.plot(bags[index][:40, :, 0].T, color=color, alpha=0.4, linewidth=0.8)
    lines[0].set_label(f"rho = {rho[index]:.2f}")
left.set(xlabel="Step", ylabel="Log price")
left.legend()
right.axline((0, 0), slope=1, color="lightgray", zorder=0)
right.errorbar(rho[35:], predicted, 1.96 * std, fmt="o")
right.set(xlabel="True rho", ylabel="Recovered rho, with its 95% interval")
plt.show()
