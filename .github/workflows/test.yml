# Runs the README's two commands on each system.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install the oldest Rust that is supported
        run: |
          rust=$(sed -n 's/^rust-version = "\([0-9.]*\)".*/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --no-self-update
          echo "RUSTUP_TOOLCHAIN=$rust" >>"$GITHUB_ENV"

      - run: cargo run --release --locked -- demo
      - run: cargo test --release --locked --no-fail-fast
