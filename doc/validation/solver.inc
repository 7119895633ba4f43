The solver and its gradients
----------------------------

Error against ``tol``
~~~~~~~~~~~~~~~~~~~~~

``python -m benchmarks.solver.accuracy 0 DIRECTORY`` compares about 22,500 pairs with an independent power
series solver. The simulated paths are Brownian, smooth, straight, jumping, white noise, spiral,
drifting, periodic and zigzag, with 3 to 300 points and 1 to 64 channels, at three sizes. The real
ones are four paths from each of 22 sets of the UCR, UEA and Monash archives, at the learned scale,
cut to 150 points. Each entry is the worst error over ``tol``, on simulated and then on real paths.

==================  ==========  ==========  ==========  ==========  ==========  ==========
``tol``             1e-2        1e-3        1e-4        1e-6        1e-9        1e-12
==================  ==========  ==========  ==========  ==========  ==========  ==========
linear              0.14, 0.05  0.10, 0.07  0.12, 0.06  0.35, 0.02  0.37, 0.05  0.18, 0.22
polynomial          0.10, 0.14  0.10, 0.19  0.09, 0.05  0.23, 0.05  0.29, 0.00  0.47, 0.19
rbf                 0.08, 0.05  0.09, 0.07  0.14, 0.11  0.23, 0.07  0.30, 0.17  0.28, 0.13
matern12            0.13, 0.20  0.25, 0.12  0.25, 0.09  0.20, 0.03  0.05, 0.00  0.13, 0.04
matern32            0.05, 0.11  0.04, 0.07  0.16, 0.18  0.22, 0.04  0.14, 0.01  0.22, 0.06
matern52            0.05, 0.05  0.08, 0.15  0.10, 0.17  0.17, 0.05  0.26, 0.08  0.36, 0.15
rational_quadratic  0.06, 0.13  0.07, 0.13  0.09, 0.23  0.67, 0.05  0.19, 0.09  0.32, 0.07
==================  ==========  ==========  ==========  ==========  ==========  ==========

For the linear kernel on real paths the reference works in extended precision. One path is refused at
every ``tol``, and 27 more at 1e-12, where rounding could exceed it.
The linear kernel refuses the PLAID set. On small paths that are forced to use explicit signatures,
the worst error is 0.74 of ``tol``.

``tol`` is a target for an estimate, and not a proof. The estimate's constants were set on the same
families and sets, and on sawtooth, square, triangular, stair and spiky paths, so this table does not
test it on new kinds of path. Seeds 4 and 5, which were not used in setting them, give at most 0.61
in float64.

Gradients
~~~~~~~~~

``python -m benchmarks.solver.gradients speed`` times a Gram of Brownian paths with its gradients in both
collections, on one thread, over 16 to 1,000 steps and 1 to 32 channels, linear and RBF. pysiglib
gets its fastest method whose gradient is within 1e-5 of the largest entry. sksig runs through torch at
its defaults, and is within 1e-5 too. It is 13.0 times as fast in geometric mean, and 6.0
times at the least. The linear kernel on one channel, which has a shortcut, is left out of both.

``python -m benchmarks.solver.gradients memory``: the default loss and its gradients, for 256 paths a side of
200 steps, add 41 MB.

``python -m benchmarks.solver.gradients heston`` fits a Heston model to 2,000 log prices of 20 steps. The
baseline matches three moments of the steps: their variance, their fourth moment, and their covariance
with the next squared step. These are the mean absolute errors over five seeds:

================  ================  ==============================  ==================
Method            Volatility (0.2)  Volatility of volatility (0.4)  Correlation (-0.6)
================  ================  ==============================  ==================
Moment matching   0.0016            0.0180                          0.0473
``MMDLoss()``     0.0013            0.0038                          0.0349
================  ================  ==============================  ==================

The loss's default kernel was chosen among a few on this model, by its asymptotic error on other
draws. By that measure it ties with moment matching on the volatility, and ``SignatureKernel()`` alone
is behind moment matching on all three.
