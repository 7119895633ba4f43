"""
Calibrate a stochastic volatility model
=======================================

We see 2,000 paths of a log price, and not their variance. Gradient descent on
:class:`sksig.torch.MMDLoss` finds the Heston parameters that made them, with no likelihood and no
choice of moments.
"""

# %%
# The simulator is written in torch, so its paths are differentiable in the parameters.
import matplotlib.pyplot as plt
import torch

from sksig.torch import MMDLoss

torch.manual_seed(0)
n_steps, reversion = 20, 2.0


def simulate_heston(volatility, vol_of_vol, correlation, n_paths):
    dt = 1 / n_steps
    variance, prices = volatility.expand(n_paths) ** 2, [torch.zeros(n_paths)]
    for common, independent in torch.randn(n_steps, 2, n_paths) * dt**0.5:
        innovation = correlation * common + (1 - correlation**2).sqrt() * independent
        prices.append(prices[-1] - variance * dt / 2 + variance.sqrt() * innovation)
        drift = reversion * (volatility**2 - variance) - vol_of_vol**2 / 4
        variance = ((variance.sqrt() + vol_of_vol * common / 2) ** 2 + drift * dt).clamp(min=1e-5)
    return torch.stack(prices, dim=1)


truth = torch.tensor([0.2, 0.4, -0.6])
observed = simulate_heston(*truth, 2000)

# %%
# Each step compares 64 fresh paths with 64 observed ones. The loss learns its scale from the
# first observed batch, and keeps it.
free = torch.tensor([-1.0, -1.6, 0.0], requires_grad=True)
loss, optimiser, history = MMDLoss(), torch.optim.Adam([free], lr=0.1), []
schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.01, total_iters=200)
for _ in range(200):
    parameters = torch.cat([free[:2].exp(), free[2:].tanh()])
    optimiser.zero_grad()
    loss(simulate_heston(*parameters, 64), observed[torch.randint(2000, (64,))]).backward()
    optimiser.step()
    schedule.step()
    history.append(parameters.detach())

# %%
# The estimate is the mean of the later steps, which averages out their noise.
history = torch.stack(history)
names = ["Volatility", "Volatility of volatility", "Correlation"]
fig, axes = plt.subplots(1, 3, figsize=(10, 3), layout="constrained")
for ax, name, values, true in zip(axes, names, history.T, truth, strict=True):
    ax.plot(values)
    ax.axhline(true, color="black", linestyle="--")
    ax.set(title=name, xlabel="Step")
    print(f"{name}: {values[100:].mean():.3f}, against a true {true:.3f}")
plt.show()
