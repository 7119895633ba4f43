"""
Train a neural SDE
==================

A small network learns the drift and the volatility of a diffusion from its paths alone, by
minimising :class:`sksig.torch.KernelScore`. No discriminator is trained.
"""

# %%
# The data drifts towards one of two wells, at -1 and 1, and is noisier above zero than below.
import matplotlib.pyplot as plt
import torch

from sksig.torch import KernelScore

torch.manual_seed(0)
n_steps, dt = 16, 0.125


def simulate_paths(field, n_paths):
    path = [0.5 * torch.randn(n_paths, 1)]
    for noise in torch.randn(n_steps, n_paths, 1) * dt**0.5:
        drift, volatility = field(path[-1])
        path.append(path[-1] + drift * dt + volatility * noise)
    return torch.stack(path, dim=1)


def evaluate_true_field(x):
    return x - x**3, 0.5 + 0.25 * torch.tanh(2 * x)


observed = simulate_paths(evaluate_true_field, 2000)

# %%
# The model is a network from the state to the two coefficients.
network = torch.nn.Sequential(torch.nn.Linear(1, 32), torch.nn.Tanh(), torch.nn.Linear(32, 2))


def evaluate_learned_field(x):
    drift, raw_volatility = network(x).split(1, dim=1)
    return drift, torch.nn.functional.softplus(raw_volatility)


score, optimiser = KernelScore(), torch.optim.Adam(network.parameters(), lr=0.05)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 400)
for _ in range(400):
    optimiser.zero_grad()
    score(
        simulate_paths(evaluate_learned_field, 48), observed[torch.randint(2000, (48,))]
    ).backward()
    optimiser.step()
    schedule.step()

# %%
# Both coefficients are recovered where the paths spend their time.
x = torch.linspace(-1.4, 1.4, 100)[:, None]
with torch.no_grad():
    curves = zip(
        ["Drift", "Volatility"], evaluate_true_field(x), evaluate_learned_field(x), strict=True
    )
    generated = simulate_paths(evaluate_learned_field, 2000)

fig, axes = plt.subplots(1, 3, figsize=(10, 3), layout="constrained")
for ax, (name, true, learned) in zip(axes, curves, strict=False):
    ax.plot(x, true, "k--", label="True")
    ax.plot(x, learned, label="Learned")
    ax.set(title=name, xlabel="State")
    print(f"{name}: mean error {(learned - true).abs().mean():.3f}")
for paths, style in (observed, {"color": "black", "linestyle": "--"}), (generated, {}):
    axes[2].hist(paths[:, -1, 0], bins=30, range=(-2, 2), histtype="step", density=True, **style)
axes[2].set(title="Final value")
axes[0].legend()
plt.show()
