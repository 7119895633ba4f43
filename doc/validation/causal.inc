Conditional independence and graphs
-----------------------------------

The method is in :ref:`causal`. Its features, penalties and weights were chosen on the cases marked as
tuned below, with seeds from 10,000 up. Every simulated figure here is from other seeds. Rates are
the fraction of runs that reject: 300 unless stated, with a standard error of 0.013 at 0.05. Under a null, that is
the type I error rate.

Real series that cannot be related
~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~

Each of 300 pairs takes 500 to 2,000 days from two of four domains: Danube discharge; markets and
industrial orders; CO2 and sea temperature; and an EEG. Seasons, trends and ties are intact, and slower
series are filled forward to days (``python -m benchmarks.causal.real_nulls FILES``). No parameter was
tuned on them. :class:`~sksig.HSCICTest` rejects 0.067 of the pairs, and the graph draws a directed edge
in 0.010. The Danube against the climate series is worst, at 0.137 of 51 pairs.

Seasons, filled values and lags
~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~

These were used for tuning (``python -m benchmarks.causal.level --groups recordings``). The last
column is the fraction of 100 graphs of four such series that have any directed edge
(``python -m benchmarks.causal.lags --runs 100``).

=============================================  =======  =======  =====
Null                                           At 0.05  At 0.01  Edges
=============================================  =======  =======  =====
Daily sales with weekday rates                 0.050    0.010    0.01
The same, without dates                        0.073    0.020
Monthly series with a yearly sine              0.050    0.010    0.01
Prices filled over weekends                    0.060    0.013    0.01
Monthly walks filled to days                   0.000    0.000    0.00
Rare events                                    0.003    0.000    0.00
Every sample twice                             0.047    0.007
A linear fork whose Z is given cubed           0.043    0.003
Independent paths, 30% missing                 0.037    0.010
A linear fork, 30% missing in every variable   0.037    0.003
=============================================  =======  =======  =====

Of 100 single linear edges at lags 1 to 24, in 800 time steps, the graph finds 89, and 88 of those have
the right lag and sign. The median error of ``effects_`` is 6%.

Twelve further nulls, with other periods and fills, were not tuned on (``--groups third --runs 50``). Ten
reject in at most 0.08 of 50 runs. Sales that peak on two paydays reject in 0.12, and a monthly season
that grows with a trend in 0.18.

Forks, chains and scalars
~~~~~~~~~~~~~~~~~~~~~~~~~

Most of these have 100 samples of 20 to 25 steps, or one recording of 1,200 to 1,500. Each rate is the
mean over a group's cases, of 33 runs each (``python -m benchmarks.causal.level --runs 33 --groups GROUP``,
which prints every case).

================  ==========================  =====  =======  =======
Group             Used for tuning             Cases  At 0.05  At 0.01
================  ==========================  =====  =======  =======
``null``          Yes                         6      0.061    0.005
``devised``       Yes                         18     0.034    0.008
``held-out``      One case prompted a fix     20     0.070    0.009
``second``        One case, for kernels       20     0.042    0.008
================  ==========================  =====  =======  =======

The mean power at 0.05 is 1.00 on the 12 cases of ``alternative``, 0.99 on the 10 of ``held-out-power``,
and 0.94 on the 10 of ``second-power``. The weakest is a volatility edge in one recording, at 0.42.

Where the test fails
~~~~~~~~~~~~~~~~~~~~

No test of conditional independence holds its level everywhere. This one rejects too often when no
feature says what ``Z`` does, or when a cause is hidden. The rates are of 33 runs (``--groups stress``).

=====================================  =======  ====================================
Null                                   At 0.05  Remedy
=====================================  =======  ====================================
A noisy fork, with unobserved history  0.61     Pass the whole recording
Scalars: the time of Z's peak          1.00     Add that feature of Z as a condition
Z seen with noise                      1.00     None: the noise hides a common cause
=====================================  =======  ====================================

Whatever the features miss weighs more as the samples grow. With 1,000 samples, a fork on the range of
Z rejects in 0.05 of 100 runs, and one on its roughness in 0.08; both were tuned on. One on the time that
Z is positive rejects too often (``--samples 1000 --runs 100 --groups devised stress``).

The kernel method
~~~~~~~~~~~~~~~~~

``--kernel`` runs any group with ``SignatureKernel()`` as ``path_kernel``. Thirty long paths reject in
none of 50 runs, and a fork on the spread of two conditions in 0.02 of 100. Both were tuned on. The
method has almost no power against a weak autoregressive edge or a spillover of volatility.

Directed edges
~~~~~~~~~~~~~~

Directed F1 at 0.01, on five variables with 200 paths of 30 steps, or one series of 3,000
(``python -m benchmarks.causal.arrows --pcmci-graphs 2``). There are 30 graphs of each system, and
sksig ran on the first 10 (``--graphs 10``). The peers use three lags, and do not adjust their p-values. PCMCI+, with partial correlations, ran on
only two of the graphs, so its figures are rough.

======================  =====  ==============  ======
System                  sksig  Pooled Granger  PCMCI+
======================  =====  ==============  ======
Linear                  1.00   0.99            1.00
Cyclic                  1.00   0.99            1.00
Nonlinear drift         1.00   0.03            0.00
Delay of six steps      1.00   0.85            0.20
Volatility              1.00   0.02            0.00
Interaction             1.00   0.03            0.00
Observation noise       1.00   0.99            1.00
One long cyclic series  0.99   0.97            0.95
Linear, 20 paths        1.00   0.98            0.94
======================  =====  ==============  ======

Known networks
~~~~~~~~~~~~~~

``strengths_`` ranks the edges beside the coefficients of a lag-one ridge VAR, on logarithms if the data are
positive, whose ridge is chosen by leave-one-out (``python -m benchmarks.causal.real FILES``). At best,
the true graph chooses the VAR's ridge and whether it takes logarithms, which no user can do.
The data are two gene networks of the DREAM3 challenge,
and simulation 3 of NetSim (Smith et al. 2011). **The definition of strength, and the two graphs' default thresholds, were
tuned on these sets and on the Danube gauges.**

==============  =====  =====  ============  ======  ==========  ===========
Set             AUROC  VAR    VAR, at best  Edges   True edges  Directed F1
==============  =====  =====  ============  ======  ==========  ===========
DREAM3 Ecoli1   0.696  0.591  0.701         2       125         0.03
DREAM3 Yeast1   0.695  0.641  0.641         4       166         0.05
NetSim          0.979  0.974  0.976         29      18          0.77
==============  =====  =====  ============  ======  ==========  ===========

The gene networks have too few steps for many edges to be significant.
On NetSim, noise and slow sampling make
most edges predictive in both directions, and the F1 depends on how many of the reverse edges fall
short of ``alpha``.

``python -m benchmarks.causal.springs`` and ``benchmarks.causal.graphs`` measure the skeleton on
:func:`~sksig.datasets.make_springs` and :func:`~sksig.datasets.make_sde_graph`.
