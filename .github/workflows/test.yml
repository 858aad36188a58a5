name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0
  RUSTUP_TOOLCHAIN: '1.95'

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      # The tests put the binary in many places and use `unshare` themselves, so no profile fits.
      - run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/test

  # The other groups take their programs and kernels from Debian 12.
  all:
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      # The tests look for programs only in the system's folders.
      - run: cp -a "$(dirname "$(command -v node)")"/../{bin,lib} /usr/local
        shell: bash
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: sysctl=/proc/sys/kernel/apparmor_restrict_unprivileged_userns; [ ! -e $sysctl ] || echo 0 >$sysctl
      - run: scripts/test all

  # tests/blackbox is about Linux's own mechanisms. tests/portable is what every platform must pass.
  macos:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo run --locked -- doctor
      - run: cargo test --locked --no-fail-fast --test portable
      - run: cargo test --locked --lib -- sandbox::macos resolve::programs
        if: ${{ !cancelled() }}
      - uses: actions/setup-node@v4
        if: ${{ !cancelled() }}
        with:
          node-version: 22
      - name: Run the real agents against the scripted model
        if: ${{ !cancelled() }}
        run: |
          # The tests look for programs only in the system's folders.
          sudo mkdir -p /usr/local/bin
          sudo install "$(command -v node)" /usr/local/bin/node
          scripts/tools/agents
          cargo test --locked --test portable -- --ignored agents::

  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt --target aarch64-apple-darwin
      - run: scripts/lint
      - run: scripts/check-macos
      - name: Type-check the fuzz targets
        run: cp Cargo.lock fuzz && RUSTFLAGS='--cfg fuzzing' cargo check --manifest-path fuzz/Cargo.toml
      - run: cargo install --locked cargo-deny mdbook
      - run: cargo deny check
      - run: scripts/book
