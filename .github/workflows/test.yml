name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    # Set-up takes LLVM and ROCm from Debian.
    container: rust:1.95-bookworm
    timeout-minutes: 60
    env:
      ZLUDA_DEV_CACHE: /var/cache/zluda-dev
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: |
            /usr/local/cargo/registry/cache
            /var/cache/zluda-dev/downloads
          key: downloads-${{ hashFiles('Cargo.lock', 'xtask/kit/src/**') }}
          restore-keys: downloads-
      - run: rustup component add clippy rustfmt
      - run: cargo xtask test
