# Builds the abi3 wheels and the sdist, and tries each. They are kept as artifacts, not published.
name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # One abi3 wheel serves every CPython from 3.11 on. Each is built on its own kind of machine,
  # so that it can be tried there.
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64 }
          - { runner: ubuntu-24.04-arm, target: aarch64 }
          - { runner: macos-15-intel, target: x86_64 }
          - { runner: macos-latest, target: aarch64 }
          - { runner: windows-latest, target: x64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --locked --out dist
      - run: python -m pip install --constraint requirements.lock dist/*.whl pytest
      - name: Try the wheel away from the checkout
        run: |
          mkdir "$RUNNER_TEMP/project"
          cd "$RUNNER_TEMP/project"
          digline init
          digline run --suite suite.py
          digline promote --suite suite.py --run latest
          digline run --suite suite.py
          digline compare --suite suite.py
          digline register --suite suite.py --run latest --disposition accepted
          digline report --suite suite.py --locale it --out report.html
          pytest
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.runner }}
          path: dist
          if-no-files-found: error

  sdist:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - run: python -m pip install dist/*.tar.gz
      - run: digline --version
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist
          if-no-files-found: error
