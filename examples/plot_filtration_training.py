"""
Stop a generator from revealing its future
==========================================

An observed path has a small early increment, and then a large one that is independent of it. A
generator starts with increments of the right sizes, but its early one predicts its outcome. A
trading strategy that was trained on this generator would learn a profit that does not exist.

The two distributions are so close that the loss of order 1 sees only sampling noise. The loss of
order 2 compares what each prefix predicts, and removes the leak with the same budget.
"""

# %%
# A generator mixes two normal variables into its two increments. The observed paths have no mixing.
import matplotlib.pyplot as plt
import torch

from sksig.torch import MMDLoss

EARLY_SCALE, N_OBSERVED, BATCH_SIZE, N_ITERATIONS = 1e-3, 2000, 96, 200
INITIAL_MIXING = torch.tensor([[0.3, 0.95], [0.0, 1.0]])


def simulate_paths(mixing, n_paths):
    increments = torch.randn(n_paths, 2) @ mixing.T * torch.tensor([EARLY_SCALE, 1.0])
    return torch.nn.functional.pad(increments, (1, 0)).cumsum(dim=1)


def compute_leak(mixing):
    """Return the correlation between the generator's two increments."""
    return torch.cosine_similarity(*mixing.detach(), dim=0).item()


# %%
# Only ``order`` differs between the two runs. The conditioning ignores an increment whose squared
# relative size is far below ``ridge``, so a leak of this size needs less than the default.
def train_generator(order, seed=0):
    torch.manual_seed(seed)
    observed = simulate_paths(torch.eye(2), N_OBSERVED)
    mixing = INITIAL_MIXING.clone().requires_grad_()
    loss, optimiser = MMDLoss(order=order, ridge=1e-7), torch.optim.Adam([mixing], lr=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, N_ITERATIONS)
    leaks = [compute_leak(mixing)]
    for indices in torch.randint(N_OBSERVED, (N_ITERATIONS, BATCH_SIZE)):
        optimiser.zero_grad()
        loss(simulate_paths(mixing, BATCH_SIZE), observed[indices]).backward()
        optimiser.step()
        schedule.step()
        leaks.append(compute_leak(mixing))
    return mixing.detach(), leaks


results = {order: train_generator(order) for order in (1, 2)}

# %%
# After training at order 1, the early increment still predicts the outcome.
figure, (history_ax, *sample_axes) = plt.subplots(1, 3, figsize=(10, 3), layout="constrained")
for ax, (order, (mixing, leaks)) in zip(sample_axes, results.items(), strict=True):
    print(f"Order {order}: the correlation goes from {leaks[0]:.2f} to {leaks[-1]:.2f}")
    (line,) = history_ax.plot(leaks, label=f"Order {order}")
    increments = simulate_paths(mixing, 500).diff(dim=1)
    ax.scatter(*increments.T, s=4, color=line.get_color())
    ax.set(title=f"Trained at order {order}", xlabel="Early increment", ylabel="Final increment")
    ax.locator_params(axis="x", nbins=4)
history_ax.axhline(0.0, color="black", linestyle="--", label="Observed")
history_ax.set(title="Correlation of the increments", xlabel="Iteration")
history_ax.legend()
plt.show()
