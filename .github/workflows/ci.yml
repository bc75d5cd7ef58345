name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: cargo test --locked
      - run: pip install ./bindings/python pytest
      - run: pytest bindings/python

  checks:
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/run
          - tools/package && tools/check-packages
          - tools/check-targets oldest
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: ${{ matrix.command }}
