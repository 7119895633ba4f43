"""
Which bodies are joined by springs?
===================================

Five bodies bounce around a box, and some pairs are joined by springs. From their trajectories
alone, :class:`~sksig.KPCSkeleton` finds which. It is told nothing of the physics, and needs no
graphs with a known answer to tune on.
"""

# %%
# Each of 100 episodes has the same springs and a new start. A body's path is one variable.
import matplotlib.pyplot as plt

from sksig import KPCSkeleton, LocalIndependenceGraph, SignatureKernel
from sksig.datasets import make_springs
from sksig.plot import ArrowDisplay, SkeletonDisplay

X, springs = make_springs(n_episodes=100, random_state=0)
names = list("ABCDE")
model = KPCSkeleton(variable_names=names).fit(X)
print(f"Edge accuracy: {model.score(X, springs):.2f}")

# %%
fig, (episode, true, found) = plt.subplots(1, 3, figsize=(11, 4), layout="constrained")
for name, path in zip(names, X[0], strict=True):
    episode.plot(*path.T, marker="o", markevery=[0])
    episode.annotate(name, path[0], xytext=(5, 5), textcoords="offset points")
episode.set(title="One episode", xlim=(-75, 75), ylim=(-75, 75), aspect="equal")
SkeletonDisplay(springs, variable_names=names).plot(true)
SkeletonDisplay.from_estimator(model, true_graph=springs, ax=found)
true.set_title("The springs")
found.set_title("Recovered")
plt.show()

# %%
# Each absent edge comes with the bodies given which its ends looked independent.
for (i, j), separating_set in sorted(model.separating_sets_.items()):
    if i < j:
        reason = ", ".join(names[k] for k in separating_set) or "nothing"
        print(f"{names[i]} and {names[j]} given {reason}: p = {model.pvalues_[i, j]:.2f}")

# %%
# By default the test compares increments. Given a kernel, it compares whole episodes, as the paper
# does. That leaves 100 rows instead of 1,900, so ``alpha`` is raised. A low ``gamma`` suits these
# smooth paths, whose forces are close to linear.
by_kernel = KPCSkeleton(path_kernel=SignatureKernel(gamma=0.25), alpha=0.05).fit(X)
print(f"Edge accuracy by the kernel: {by_kernel.score(X, springs):.2f}")

# %%
# A spring pulls on both its ends, so each one is a pair of directed edges.
graph = LocalIndependenceGraph(variable_names=names).fit(X)
ArrowDisplay.from_estimator(graph, true_graph=springs)
plt.show()
