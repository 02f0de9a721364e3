name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # A test runs the first release.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: bash .ci/run

  sandbox-macos:
    name: sandbox (macos)
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # This installs the four agent programs. The slow tests take each from prompt to merge.
      - run: python packaging/dev.py test tests/sandbox -m "slow or not slow"

  installer:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: linux, runner: ubuntu-24.04 }
          - { system: windows, runner: windows-2025 }
          - { system: macos, runner: macos-15 }
    name: installer (${{ matrix.system }})
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      SYSTEM: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Load Apple's credentials, if the repository has them
        if: matrix.system == 'macos' && startsWith(github.ref, 'refs/tags/')
        env:
          CERTIFICATE: ${{ secrets.APPLE_CERTIFICATE_BASE64 }}
          CERTIFICATE_PASSWORD: ${{ secrets.APPLE_CERTIFICATE_PASSWORD }}
          APPLE_ID: ${{ secrets.APPLE_ID }}
          APPLE_TEAM_ID: ${{ secrets.APPLE_TEAM_ID }}
          APPLE_APP_PASSWORD: ${{ secrets.APPLE_APP_PASSWORD }}
        run: bash packaging/macos/load_credentials.sh >> "$GITHUB_ENV"

      - name: Build
        run: python packaging/build.py "$SYSTEM"

      - name: Install and smoke-test
        if: matrix.system != 'linux'
        run: python packaging/verify.py "$SYSTEM"

      - name: Install and smoke-test, in a minimal Debian
        if: matrix.system == 'linux'
        run: |
          python packaging/verify.py portable
          sudo "$(command -v python)" packaging/verify.py linux

      - name: Test the code that differs on macOS
        if: matrix.system == 'macos'
        run: python packaging/dev.py test tests/system tests/hosts tests/forks --ignore tests/hosts/remote

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: forkyard-${{ matrix.system }}
          path: |
            dist/
            build/*.png
