"""
Detect unusual weeks in a market
================================

Fit the detector on overlapping windows of daily changes in the S&P 500, the NASDAQ and oil, from
the ``arch`` package. Then test later windows, and ask which series made each one an outlier.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from arch.data import nasdaq, sp500, wti

from sksig import SignatureOutlierDetector, sliding_windows

prices = {
    "S&P 500": sp500.load()["Adj Close"],
    "NASDAQ": nasdaq.load()["Adj Close"],
    "Oil": wti.load()["DCOILWTICO"],
}
returns = np.log(pd.concat(prices, axis=1, join="inner")).diff()  # oil has missing days
normal = sliding_windows(returns["2004":"2006"], 10, stride=5)
windows = sliding_windows(returns["2007":"2014"], 10)

detector = SignatureOutlierDetector(alpha=0.01).fit(normal)
pvalues = pd.Series(detector.compute_pvalues(windows), [window.index[0] for window in windows])
print("Outliers in each year:", (pvalues <= 0.01).groupby(pvalues.index.year).sum().to_dict())

# %%
# The channel scores say which series is unusual in each window.
channel_scores = detector.compute_channel_scores(windows)

figure, (top, bottom) = plt.subplots(2, figsize=(9, 6), sharex=True, layout="constrained")
top.semilogy(pvalues, ".")
top.axhline(detector.alpha, color="tab:red", label="alpha")
top.set(ylabel="p-value")
top.legend()
bottom.plot(pvalues.index, channel_scores, label=returns.columns)
bottom.set(ylabel="Channel score")
bottom.legend()
plt.show()
