"""
Find the regimes of one recording
=================================

Cut a recording into windows, and give each its signature features. A change in the windows'
distribution is then a change in the features' mean, which ``ruptures`` can find. The recording is
the S&P 500 and the price of oil, both from the ``arch`` package.
"""

# %%
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import ruptures
from arch.data import sp500, wti

from sksig import SignatureFeatures, sliding_windows

prices = pd.concat(
    {"S&P 500": sp500.load()["Adj Close"], "Oil": wti.load()["DCOILWTICO"]}, axis=1, join="inner"
).dropna()

# %%
# Each window of 20 trading days starts from zero, so that only its increments count.
months = sliding_windows(np.log(prices).to_numpy(), 20)
features = SignatureFeatures(2000, random_state=0).fit_transform(months - months[:, :1])

# %%
# With a linear kernel, the segments are those whose mean features differ most: the MMD between
# the distributions of their windows.
ends = ruptures.KernelCPD("linear", min_size=6).fit(features.astype(float)).predict(n_bkps=6)
edges = [0, *(20 * end for end in ends)]

figure, ax = plt.subplots(figsize=(10, 4), layout="constrained")
ax.semilogy(prices / prices.iloc[0], linewidth=0.8, label=prices.columns)
for number, (start, stop) in enumerate(pairwise(edges)):
    returns = np.log(prices.iloc[start:stop]).diff()
    first, last = returns.index[[0, -1]]
    print(
        f"{first:%Y-%m} to {last:%Y-%m}: the index's volatility is "
        f"{returns['S&P 500'].std() * 252**0.5:.0%}, and its correlation with oil "
        f"{returns.corr().iloc[0, 1]:+.2f}"
    )
    ax.axvspan(first, last, color="gray", alpha=0.2 * (number % 2), linewidth=0)
ax.set(ylabel="Price, relative to 1999")
ax.legend()
plt.show()
