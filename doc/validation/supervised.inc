Classification, regression and features
---------------------------------------

The archive sets were recorded and labelled by the contributors to the UCR, UEA and Monash archives,
and keep their official splits. The baselines for the 47 classification sets and the four regression
sets are published results (``python -m benchmarks.supervised.published DIRECTORY``).

=======================================  ======  ==================
Sets                                     sksig   Baseline
=======================================  ======  ==================
Accuracy on 24 sets used for tuning      0.881   HIVE-COTE 2: 0.879
On 23 that were not                      0.844   0.839
On all 47                                0.863   0.860
On 18 more, all used for tuning          0.952   MiniRocket: 0.935
RMSE ratio on 2 sets used for tuning     0.75    DrCIF: 1
On 2 that were not                       1.09    1
=======================================  ======  ==================

The ratios are geometric means, and 0.91 over all four sets. ``python -m
benchmarks.supervised.accuracy DIRECTORY`` has the 18 sets, simulated tasks, and times beside MiniRocket.

Forecasts
~~~~~~~~~

The target is the S&P 500's log volatility over the next five days, from 22 days of returns and VIX
(``python -m benchmarks.supervised.volatility returns_and_vix``). Of 1,231 days, the second half is
forecast in four parts, each from all earlier days. HAR is a regression on three past volatilities
and the last log VIX. It is more accurate here.

======  ============  ======  =========================  ==============
Stride  Regressor R²  HAR R²  Coverage of 95% intervals  HAR's coverage
======  ============  ======  =========================  ==============
1       0.37          0.44    0.93                       0.92
5       0.38          0.45    0.89                       0.90
22      0.30          0.35    0.87                       0.84
======  ============  ======  =========================  ==============

Clinical records
~~~~~~~~~~~~~~~~

The task is in-hospital mortality in 3,996 ICU stays of the PhysioNet/CinC Challenge 2012
(``python -m benchmarks.supervised.clinical DIRECTORY``). On the raw table, the classifier's
five-fold AUROC is 0.851, and on hourly bins filled forward it is 0.854.
Gradient boosting on six summaries of each channel does better: 0.872 at
its defaults, and 0.879 when regularised.

With 300 stays cut into four records each, the log loss on 700 new patients is 0.341 with ``groups``
and 0.339 without, where the base rate has 0.409.

Outliers
~~~~~~~~

Ten of 210 walks of 100 steps have a fault. These are AUCs over five draws, for two detectors on
:class:`SignatureFeatures`, and for ``OneClassSVM`` on ``SignatureKernel()``
(``python -m benchmarks.kernels.features outliers``).

===================================  ==================  ===============  ===========
Fault                                LocalOutlierFactor  IsolationForest  Kernel, SVM
===================================  ==================  ===============  ===========
Halved volatility                    1.00                0.99             0.15
Doubled volatility                   1.00                0.99             0.94
Stale for 30 steps                   0.98                0.92             0.45
A reversed spike of six steps' size  0.99                0.89             0.55
===================================  ==================  ===============  ===========
