"""
Check a scenario generator against the S&P 500
==============================================

Do simulated months look like the market's? The market has only one history, so its months are not
independent: a turbulent one tends to follow another. The test finds that by itself, and permutes
blocks of months. The daily prices, from 1999 to 2018, come with the ``arch`` package.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
from arch import arch_model
from arch.data import sp500

from sksig import mmd_test, sliding_windows
from sksig.plot import WitnessDisplay

returns = 100 * np.log(sp500.load()["Adj Close"]).diff().dropna().to_numpy()


def accumulate_returns(months):
    """Sum each month's returns from zero, so that the index's level plays no part."""
    return np.column_stack([np.zeros(len(months)), months.cumsum(axis=1)])


market = accumulate_returns(sliding_windows(returns, 20))

# %%
# The first generator draws past days at random, so it has the market's returns exactly. The second
# also lets volatility cluster, and rise after a fall: GJR-GARCH, with its residuals resampled.
rng = np.random.default_rng(0)
fit = arch_model(returns, o=1).fit(disp="off")
mean, omega, alpha, gamma, beta = fit.params
variance, days = np.full(500, returns.var()), []
for residuals in rng.choice(fit.std_resid, (320, 500)):
    days.append(innovation := np.sqrt(variance) * residuals)
    variance = omega + (alpha + gamma * (innovation < 0)) * innovation**2 + beta * variance
generators = {
    "Resampled days": accumulate_returns(rng.choice(returns, (500, 20))),
    "GJR-GARCH": accumulate_returns(mean + np.transpose(days[-20:])),
}

# %%
# The feature groups show where a generator differs, and the witness selects the clearest months.
figure, axes = plt.subplots(2, 2, figsize=(11, 6.5), layout="constrained")
for (name, scenarios), (left, right) in zip(generators.items(), axes, strict=True):
    result = mmd_test(market, scenarios, random_state=0)
    print(f"{name}: p = {result.pvalue:.3f}, in blocks of {result.block_size} months")
    groups, scores = zip(*list(result.views.items())[5::-1], strict=True)
    left.barh(groups, scores)
    left.set(xlabel="z-score", title=f"{name}: p = {result.pvalue:.3f}")
    WitnessDisplay.from_result(result, market, scenarios, labels=("S&P 500", name), ax=right)
    right.set(ylabel="Log return, %", title="The most telling months")
plt.show()
