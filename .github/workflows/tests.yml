# `.ci/run`, the tests on Linux and macOS, a gate in the image, and the Action on three systems.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  everything:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - run: .ci/run

  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - run: make test

  lowest:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: The tests at the lowest versions that pyproject.toml allows
        run: |
          pip install uv
          uv venv --seed
          uv pip compile --resolution lowest-direct --all-extras pyproject.toml -o lowest.txt
          uv pip install -c lowest.txt --all-extras -r pyproject.toml --group test .
          .venv/bin/pytest -q -n auto

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: docker build --tag digline .
      - name: Gate a suite as a user whom the image does not know
        run: |
          mkdir "$RUNNER_TEMP/project"
          digline() { docker run --rm --user "$(id -u):$(id -g)" --volume "$RUNNER_TEMP/project:/work" digline "$@"; }
          digline init
          digline run --suite suite.py
          digline promote --suite suite.py --run latest
          digline compare --suite suite.py

  action:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    env:
      SUITE: python/digline/host/starter/suite.py
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - id: first
        name: With no baseline, the gate refuses
        uses: ./
        continue-on-error: true
        with:
          suite: ${{ env.SUITE }}
          comment: false
      - name: Promote that run
        env:
          CODE: ${{ steps.first.outputs.exit-code }}
          KEY: ${{ steps.first.outputs.run-key }}
        run: |
          test "$CODE" = 64
          digline promote --suite "$SUITE" --run "$KEY"
      - name: Now it is green
        uses: ./
        with:
          suite: ${{ env.SUITE }}
          changed: true
          comment: false
