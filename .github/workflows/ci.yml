name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call: # From wheels.yml, before a release.

permissions:
  contents: read

concurrency:
  group: ci-${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    # Debian, because Ubuntu has Chromium only as a snap.
    container: rust:1.95-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - run: apt-get update && apt-get install -y --no-install-recommends python3-venv
      - run: rustup component add clippy rustfmt
      - run: bash .ci/run
