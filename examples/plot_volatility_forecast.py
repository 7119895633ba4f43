"""
Forecast volatility from overlapping windows
============================================

Predict the S&P 500's volatility over the next week from its last 66 daily returns. The windows
overlap, so each has near copies among the others. The regressor finds this, and tunes itself on
purged blocks. The data come from the ``arch`` package.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
from arch.data import sp500
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

from sksig import SignatureRegressor, sliding_windows


def compute_log_volatility(returns):
    return np.log(252 * np.mean(returns**2, axis=1) + 0.25) / 2


returns = 100 * np.log(sp500.load()["Adj Close"]).diff().dropna()
windows = sliding_windows(returns.to_numpy(), 66 + 5, stride=1)
X, y = windows[:, :66], compute_log_volatility(windows[:, 66:])
dates = returns.index[65:-5]

# %%
# Train on every fifth window until 2012. The gap keeps the last training target out of the test.
train, test = slice(0, 3200, 5), slice(3205, None)
model = SignatureRegressor().fit(X[train], y[train])
mean, std = model.predict(X[test], return_std=True)
print(model.cv_)
print([group.name for group in model.views_[:3]])

# %%
# The usual baseline is HAR: a regression on the volatilities of the last day, week and month.
terms = np.column_stack([compute_log_volatility(X[:, -days:]) for days in (1, 5, 22)])
har = LinearRegression().fit(terms[train], y[train])
print(f"R²: {r2_score(y[test], mean):.2f}, and HAR {har.score(terms[test], y[test]):.2f}")
print(f"The 95% intervals cover {np.mean(np.abs(mean - y[test]) < 1.96 * std):.0%}")

figure, ax = plt.subplots(figsize=(10, 4), layout="constrained")
bounds = np.exp([mean - 1.96 * std, mean + 1.96 * std])
ax.fill_between(dates[test], *bounds, alpha=0.25, linewidth=0, label="95% interval")
ax.semilogy(dates[test], np.exp(y[test]), "k.", markersize=2, label="Realised")
ax.semilogy(dates[test], np.exp(mean), linewidth=0.8, label="Forecast")
ax.set(ylabel="Next week's volatility, % a year")
ax.legend()
plt.show()
