"""
Explain a forecast
==================

A model forecasts next week's volatility of the S&P 500 from 20 days of its returns, of the VIX and
of the returns of oil, all from the ``arch`` package. Permutation importance shows which series and
which days it relies on, and attributions explain its highest forecast.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from arch.data import sp500, vix, wti

from sksig import SignatureRegressor, sliding_windows
from sksig.inspection import compute_attributions, compute_importance
from sksig.plot import ImportanceDisplay

prices = {
    "S&P 500": sp500.load()["Adj Close"],
    "VIX": vix.load()["vix"],
    "Oil": wti.load()["DCOILWTICO"],
}
table = np.log(pd.concat(prices, axis=1, join="inner").dropna())
table[["S&P 500", "Oil"]] = table[["S&P 500", "Oil"]].diff()

windows = sliding_windows(table.to_numpy()[1:], 25, stride=3)
X, y = windows[:, :20], np.log(windows[:, 20:, 0].std(axis=1))
X_train, y_train, X_test, y_test = X[:300], y[:300], X[308:], y[308:]
model = SignatureRegressor().fit(X_train, y_train)
print(f"R² on later windows: {model.score(X_test, y_test):.2f}")

# %%
# The attributions of one path take their replacement segments from the training paths.
result = compute_importance(model, X_test, y_test, n_intervals=4)
highest = X_test[[model.predict(X_test).argmax()]]
attributions = compute_attributions(model, highest, n_intervals=4, background=X_train)

figure, axes = plt.subplots(1, 2, figsize=(11, 3.5), layout="constrained")
panels = {"Decrease in R²": result.importances_mean, "Effect on log volatility": attributions[0]}
for ax, (label, values) in zip(axes, panels.items(), strict=True):
    ImportanceDisplay(
        values, channel_names=table.columns, interval_edges=np.arange(-20, 1, 5), time_unit="days"
    ).plot(ax, label=label)
axes[0].set(title="The model", xticks=np.arange(-20, 1, 5))
axes[1].set(title="Its highest forecast", xticks=np.arange(-20, 1, 5))
plt.show()
