Two-sample tests and bags
-------------------------

Power
~~~~~

Each row sets 60 walks of 30 steps against as many Brownian ones, at level 0.05. "One kernel" is
``path_kernel=SignatureKernel(tol=1e-3)``. The baselines are a Kolmogorov-Smirnov test on the pooled
increments, an RBF MMD on each path's vector of increments, and a logistic regression on seven summary statistics
a channel. The feature groups were chosen on these nine alternatives, with other seeds
(``python -m benchmarks.distributions.mmd_power power 200``):

=========================  =======  ==========  ====  ====  ==========
Alternative                Default  One kernel  KS    RBF   Classifier
=========================  =======  ==========  ====  ====  ==========
Volatility x 1.1           0.88     0.06        0.27  0.23  0.85
Lag-one correlation -0.15  0.89     0.14        0.01  0.05  0.89
GARCH(1, 1), 0.15 and 0.8  0.99     0.14        0.34  0.17  0.76
Correlation 0.15           0.83     0.04        0.04  0.07  0.81
One channel leads, 0.15    0.84     0.04        0.03  0.06  0.10
Student(5) steps           0.95     0.08        0.86  0.04  0.99
Drift of 0.6               0.72     0.68        0.81  0.35  0.67
Half a sine, 0.35 high     0.91     0.58        0.04  0.59  0.10
Variance from 0.7 to 1.3   0.81     0.04        0.05  0.07  0.10
Mean                       0.87     0.20        0.27  0.18  0.59
=========================  =======  ==========  ====  ====  ==========

Order 2 has a mean power of 0.85 where order 1 has 0.88, and is at most 0.05 behind on any row
(``orders 40``). On the filtration example, the default rejected in all of 20 runs, at either order.
With the example's sharp kernels and 19 permutations, order 2 rejected in 17 and order 1 in 4
(``filtration 20``).

These were written first, and run only once the test was settled (``held-out 40``). The default is weak
on a lead of more than two steps between channels, and on a small season tied to fixed times. It
trails a statistic that is made for skew.

==================================  =======  ==========  ====  ====  ==========
Alternative                         Default  One kernel  KS    RBF   Classifier
==================================  =======  ==========  ====  ====  ==========
Hurst 0.45                          1.00     0.05        0.85  0.93  1.00
Hurst 0.6, equal step variance      0.95     0.50        0.10  0.07  0.70
Skewed steps                        0.60     0.20        0.47  0.03  1.00
Rare jumps                          0.62     0.15        0.07  0.35  0.62
Mean reversion                      1.00     1.00        0.03  0.05  0.25
A drift of random sign              0.90     0.88        0.15  0.12  0.10
Correlation 0.2 in 2 of 5 channels  1.00     0.10        0.07  0.05  0.88
One channel leads by 4 steps, 0.3   0.12     0.17        0.00  0.10  0.15
A season of 6 steps                 0.15     0.07        0.03  0.88  0.15
Volatility x 1.04, 200 steps        0.90     0.05        0.38  0.10  0.95
Mean                                0.72     0.32        0.21  0.27  0.58
==================================  =======  ==========  ====  ====  ==========

Type I error
~~~~~~~~~~~~

Rejections of a true null at level 0.05 (``python -m benchmarks.distributions.mmd_power level 500``
runs more). For independent paths the test is exact. These cases have 100 windows of 20 steps a side,
and the histories are GARCH(1, 1) with 0.08 and 0.9, and Student(6) innovations. A rate from 78 runs
has a standard error of 0.025, and one from 232 of 0.014.

=======================================  ========  ====
Case                                     Rejected  Runs
=======================================  ========  ====
Stride 5                                 0.05      78
Two GARCH-t histories                    0.08      78
A GARCH-t history and independent paths  0.08      78
=======================================  ========  ====

Samples with the defects of recorded data (``python -m benchmarks.distributions.recorded``). The last
two are alternatives. The same command runs held-out cases, and those of :func:`reversibility_test`.

==============================================  ========  ====
Case                                            Rejected  Runs
==============================================  ========  ====
Every path twice                                0.06      232
200 windows and 5 later, AR(0.5)                0.06      232
200 windows and 5 later, AR(0.99)               0.06      232
200 windows and 5 later, stochastic volatility  0.05      232
float32 and float64, a time channel             0.08      78
float32 and float64, a constant                 0.05      78
30% missing in both                             0.06      232
30% missing in one                              0.03      232
Last 20 of 100 stuck at zero                    0.94      116
Last 20 of 100 offset by 10                     0.96      116
==============================================  ========  ====

Rough Bergomi
~~~~~~~~~~~~~

Log prices in 140 training and 60 test bags, of 100 paths of 21 points. H is in (0.05, 0.45), η in
(0.5, 2.5) and ρ in (-0.95, 0). The bag model was tuned on this task, the stopping data and the tasks
below, with other seeds where they are simulated. These are means over ten draws of the data
(``python -m benchmarks.distributions.bag_regression bergomi 10``):

=========================================  ============  ============  ============
Measure                                    H             η             ρ
=========================================  ============  ============  ============
R² of the default                          0.77          0.98          0.91
Its range over the draws                   0.69 to 0.83  0.98 to 0.99  0.89 to 0.95
R² of a ridge on 15 moments                0.51          0.96          0.73
Coverage of the 95% intervals              0.92          0.96          0.94
Their widening, for bags with a new drift  5.8 times     8.4 times     6.4 times
=========================================  ============  ============  ============

Optimal stopping
~~~~~~~~~~~~~~~~

The test MSE, times 1,000, on the data of Salvi et al. (see :doc:`/datasets`). "Order 1" and "Order 2"
use ``SignatureKernel()`` with 100 landmarks. The RBF and Matérn baselines are exact, with a length scale
chosen by leave-one-out. Nothing is learned from test bags
(``python -m benchmarks.distributions.stopping_regression fbm_stopping.npz``).

==================  =======  =============  ====  ==========  =======  =======
Splits              Default  Step variance  RBF   Matérn 3/2  Order 1  Order 2
==================  =======  =============  ====  ==========  =======  =======
The authors' three  0.13     0.14           0.49  0.43        0.52     0.21
Thirty              0.19     0.18           0.64  0.55        0.44     0.25
==================  =======  =============  ====  ==========  =======  =======

The variance of the increments fixes the Hurst exponent, and so the label. A regression on that one number
does as well as any model, so this task does not isolate the filtration. The authors' splits have only
eight test bags each, so differences of 0.05 are noise.

A filtration as the signal
~~~~~~~~~~~~~~~~~~~~~~~~~~

The target is the correlation of a small increment, the hint, with the outcome. The paths of three points are
those of :func:`~sksig.datasets.make_filtration_bags`. Those of nine have normal increments, with three
ordinary ones on each side of the hint. This is R², with 60 training and 40 test bags of 100 paths
(``python -m benchmarks.distributions.bag_regression filtration 3``):

======  =====  ================  ================  ===================
Points  Hint   Default, order 1  Default, order 2  One kernel, order 2
======  =====  ================  ================  ===================
3       0.3    0.92              0.92              0.92
3       0.05   0.92              0.92              0.91
3       0.005  0.92              0.92              0.89
9       0.3    0.87              0.88              0.31
9       0.05   0.21              0.94              -0.15
9       0.005  0.00              0.94              -0.08
======  =====  ================  ================  ===================

The size of a bag
~~~~~~~~~~~~~~~~~

Bags of 10 and of 40 Brownian paths are told apart 50% of the time by the default ridge, and 52% by an
SVC on the default kernel. An SVC on one signature kernel does so 82% of the time. Between two samples
of 20 Brownian paths, the unbiased order-2 MMD averages 0.000 by default, and 0.088 with a given kernel.

These models were trained on 100 bags of 20 paths. Each cell has R², and the coverage of the 95%
intervals (``python -m benchmarks.distributions.bag_regression sizes 4``):

==============  ======  ==========  ===========  ===========
Task            Order   Bags of 3   Bags of 20   Bags of 100
==============  ======  ==========  ===========  ===========
Hurst exponent  1 or 2  0.90, 0.94  0.98, 0.95   0.99, 0.98
Hint of 0.05    1       0.00, 1.00  -0.01, 0.99  0.04, 0.94
Hint of 0.05    2       0.34, 0.99  0.70, 0.97   0.89, 0.97
==============  ======  ==========  ===========  ===========
