name: Wheels

# Every run builds and smoke-tests. Only a pushed tag publishes.
on:
  push:
    tags: ["v*"]
  pull_request:
    paths:
      - .github/workflows/wheels.yml
      - Cargo.lock
      - Cargo.toml
      - build.rs
      - pyproject.toml
      - scripts/smoke_test.py
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: wheels-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

env:
  # As in ci.yml. Cargo.toml's rust-version is the oldest that builds.
  RUST_VERSION: "1.95"

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: |
          version=$(python3 -c 'import tomllib
          print(tomllib.load(open("Cargo.toml", "rb"))["workspace"]["package"]["version"])')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml has $version"
            exit 1
          fi

  tests:
    # A pull request runs that workflow by itself.
    if: github.event_name != 'pull_request'
    needs: version
    uses: ./.github/workflows/ci.yml

  wheel:
    name: wheel (${{ matrix.target }})
    needs: version
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # Each runner has its target's processor, so that it can run what it builds. The Linux
        # builds are in maturin-action's containers, which have the C compiler that mimalloc needs.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, policy: "2_28" }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, policy: "2_28" }
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04, policy: musllinux_1_2 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm, policy: musllinux_1_2 }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        id: oldest
        with:
          python-version: "3.11"
      # No cache of target/: build.rs must run, since it writes python/tfmsg/protos.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: ${{ matrix.policy }}
          rust-toolchain: ${{ env.RUST_VERSION }}
          args: --release --locked --out dist
      - uses: actions/setup-python@v6
        id: newest
        with:
          python-version: "3.x"
      - name: Smoke-test on the oldest and the newest Python
        if: ${{ !endsWith(matrix.target, '-musl') }}
        env:
          OLDEST: ${{ steps.oldest.outputs.python-path }}
          NEWEST: ${{ steps.newest.outputs.python-path }}
        run: |
          scripts=bin
          if [ "$RUNNER_OS" = Windows ]; then scripts=Scripts; fi
          for python in "$OLDEST" "$NEWEST"; do
            "$python" -m venv --clear .venv
            ".venv/$scripts/python" -m pip install dist/*-abi3-*.whl
            ".venv/$scripts/python" scripts/smoke_test.py
          done
      - name: Smoke-test on Alpine, with the oldest and the newest Python
        if: endsWith(matrix.target, '-musl')
        run: |
          for image in python:3.11-alpine python:3-alpine; do
            docker run --rm --volume "$PWD:/io:ro" --workdir /io "$image" \
              sh -ec 'pip install dist/*-abi3-*.whl; python scripts/smoke_test.py'
          done
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.target }}
          path: dist/*.whl
          if-no-files-found: error

  sdist:
    needs: version
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          rust-toolchain: ${{ env.RUST_VERSION }}
          args: --out dist
      - name: Install it in an empty folder with the oldest Rust, and smoke-test it
        run: |
          RUSTUP_TOOLCHAIN=$(python -c 'import tomllib
          print(tomllib.load(open("Cargo.toml", "rb"))["workspace"]["package"]["rust-version"])')
          export RUSTUP_TOOLCHAIN
          rustup toolchain install --profile minimal --no-self-update "$RUSTUP_TOOLCHAIN"
          cd "$(mktemp -d)"
          python -m venv venv
          venv/bin/python -m pip install "$GITHUB_WORKSPACE"/dist/*.tar.gz
          venv/bin/python "$GITHUB_WORKSPACE/scripts/smoke_test.py"
      - uses: actions/upload-artifact@v7
        with:
          name: dist-sdist
          path: dist/*.tar.gz
          if-no-files-found: error

  publish:
    if: github.event_name == 'push' && github.ref_type == 'tag'
    needs: [version, tests, wheel, sdist]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment:
      name: pypi
      url: https://pypi.org/p/tfmsg
    permissions:
      id-token: write # PyPI trusts this workflow, so no token is stored.
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
