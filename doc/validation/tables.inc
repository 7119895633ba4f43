Reading tables
--------------

These are tests, run with ``pytest tests/input``.

- ``test_hard_inputs.py`` passes awkward tables through each public function and estimator. Each
  must give the clean result, or an error that names the cause. It covers ids out of order, 26
  spellings of time in three orders, swapped index levels, ids left among the values, and frames
  from polars, pyarrow and xarray.
- ``test_documented_forms.py`` runs every recipe of :ref:`data` from the page's own text. It also
  writes the same paths in seven forms, with rows, ids and columns in random order, and compares the
  Gram, a p-value and the verdicts on direction.
- ``test_recordings.py`` and ``test_tables.py`` cover other rates, gaps, missing values, covariates
  and tables of observations.

The signs by which an id column or a transposed array is noticed are rules of thumb. Ids stored as
floats under another name than "id" are missed unless they are consecutive, and so are ids shared by
several paths. A transposed array is missed if its paths have under 16 steps, or no more steps than
channels.

Rates, gaps and missing values
------------------------------

From ``python -m benchmarks.input.recordings``, with one seed. The rules of :ref:`time <time>` were
designed with the first four cases in mind.

.. list-table::
   :header-rows: 1

   * - Case
     - Score
     - Baseline
   * - ArrowHead, with half of the test rows dropped
     - 0.834
     - 0.834, interpolated first
   * - Sines of 5 or 8 Hz, trained at 100 Hz and tested at 40, 70, 150 or 400 Hz
     - 1.000
     - at most 0.500, without the index
   * - Volatility from 10-minute bars across a weekend (R²)
     - 0.957
     - 0.957, without the index
   * - White noise against AR(0.5), in two segments 2,000 steps apart
     - 1.000
     - 1.000, without the index
   * - 18 archive sets with 30% of their values missing, mean accuracy
     - 0.934
     - 0.933, interpolated first
