"""
Who drives whom, in one recording?
==================================

Predators and prey act on each other, so no acyclic graph describes them, and there is only one
lake to observe. :class:`~sksig.LocalIndependenceGraph` takes the one recording, and adds a
directed edge wherever a variable's past helps to predict another's next value (Granger causality).
"""

# %%
# Fish eat plankton, which grows best at a middling temperature. Wind does not move the fish count
# on average, but makes it erratic. A passing front cools the lake and raises the wind on one day.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sksig import LocalIndependenceGraph
from sksig.plot import ArrowDisplay

rng = np.random.default_rng(0)
days = [np.zeros(4)]
for front, *noise in rng.standard_normal((1999, 5)):
    temperature, wind, plankton, fish = days[-1]
    days.append(
        [
            0.8 * temperature - 0.4 * front + 0.5 * noise[0],
            0.6 * wind + 0.5 * front + 0.6 * noise[1],
            0.8 * plankton - 0.15 * fish + 0.6 * np.cos(1.5 * temperature) + noise[2],
            0.8 * fish + 0.15 * plankton + np.exp(0.4 * wind) * noise[3],
        ]
    )
dates = pd.date_range("2020-01-01", periods=len(days))
lake = pd.DataFrame(days, dates, ["temperature", "wind", "plankton", "fish"])
model = LocalIndependenceGraph().fit(lake)

# %%
# A linear regression would miss the edges from temperature and from wind. The front is a hidden
# cause that acts within a step, so it shows as a link and not as a directed edge. Each edge is
# labelled with its lag and its linear effect, which is near 0 for those two.
fig, (series, graph) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
(lake[:200] + 10 * np.arange(4)).plot(ax=series, yticks=[], title="The first 200 days")
ArrowDisplay.from_estimator(model, ax=graph)
plt.show()

# %%
# With enough data, small effects are significant too. The strengths rank them.
strengths = pd.DataFrame(model.strengths_, lake.columns, lake.columns)
print(strengths.stack().nlargest(6).round(3))
