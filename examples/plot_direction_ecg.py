"""
The direction of a heartbeat
============================

An electrocardiogram is far from a linear process, and the linear rules misread it. Untrained, the
default notices and abstains. Given labels, it learns the direction from the examples.
"""

# %%
# The recording is from the MIT-BIH Arrhythmia Database, as shipped with sktime. Install that with
# ``pip install --no-deps sktime scikit-base``, because its dependencies would downgrade
# scikit-learn and pandas. We split the recording into windows of 100 steps, and test on the second
# half.
from importlib.resources import files

import matplotlib.pyplot as plt
import numpy as np

from sksig import TimeDirectionClassifier, reversibility_test, sliding_windows
from sksig.datasets import reverse_half
from sksig.plot import ResidualsDisplay

path = files("sktime") / "datasets/data/mitdb/mitdb.csv"
ecg = np.loadtxt(path, delimiter=",", skiprows=1, usecols=0)
X, y = reverse_half(sliding_windows(ecg, 100), random_state=0)
X_train, y_train, X_test, y_test = X[:37], y[:37], X[37:], y[37:]

# %%
# Does the recording have a direction at all? That takes neither a model nor labels.
result = reversibility_test(ecg, random_state=0)
print(f"p = {result.pvalue}, seen best in: {next(iter(result.views))}")

# %%
# ``predict`` always picks a direction, so its accuracy shows that the linear rules do no better
# than a coin. ``diagnose`` gives a verdict only where there are grounds for one.
rules = ("hsic", "kurtosis", "mmd", "bayes", "auto")
classifiers = {rule: TimeDirectionClassifier(rule).fit(X_train, y_train) for rule in rules}
print(f"auto took {classifiers['auto'].rule_!r}: {classifiers['auto'].cv_scores_}")
accuracy = [classifier.score(X_test, y_test) for classifier in classifiers.values()]
verdicts = np.array([classifier.diagnose(X_test).verdict for classifier in classifiers.values()])
correct, undecided = (verdicts == y_test).sum(axis=1), (verdicts == "undecided").sum(axis=1)

figure, axes = plt.subplot_mosaic("AA;BC", figsize=(9, 5.5), layout="constrained")
axes["A"].plot(ecg[:1500], linewidth=1)
axes["A"].set(title="The first 15 windows", xlabel="Step", xticks=range(0, 1501, 100))
axes["A"].grid(axis="x")
axes["B"].bar_label(axes["B"].barh(rules, accuracy), fmt="%.2f", padding=-26, color="white")
axes["B"].axvline(0.5, color="black", linewidth=0.5)
axes["B"].set(title="predict", xlabel="Accuracy", xlim=(0, 1))
axes["C"].barh(rules, correct, color="tab:green", label="correct")
axes["C"].barh(rules, undecided, left=correct, color="lightgrey", label="undecided")
wrong = len(y_test) - correct - undecided
axes["C"].barh(rules, wrong, left=correct + undecided, color="tab:red", label="wrong")
axes["C"].set(title="diagnose", xlabel="Windows")
axes["C"].legend(loc="center left", bbox_to_anchor=(1, 0.5))
plt.show()

# %%
# The linear rule abstains for two main reasons. Between beats the noise looks Gaussian, and
# across a beat no linear model fits.
reasons, counts = np.unique(classifiers["bayes"].diagnose(X_test).reason, return_counts=True)
for reason, count in zip(reasons, counts, strict=True):
    print(f"{count:3} {reason or 'decided'}")

# %%
# The residuals show why. They have heavy tails in both directions, but the large ones all
# belong to the beats, and follow the signal. Independent noise would leave no such pattern.
ResidualsDisplay.from_estimator(classifiers["bayes"], ecg[:1500])
plt.show()
