name: CI

on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.15"
      - run: bash .ci/run

  manual:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.15"
      - run: pip install ".[doc]"
      # sktime supplies the ECG example's data. Its dependencies would downgrade scikit-learn and pandas.
      - run: pip install --no-deps sktime scikit-base
      - run: sphinx-build -W doc doc/_build
