# On a tag such as v0.1.0: builds, packages and tries each platform, and attaches the files to a draft release.
# Nothing is published to a registry.
name: release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # An old Ubuntu, because a binary needs about the glibc that it was built with.
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/freeboard${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 22

      - name: Build
        env:
          CARGO_PROFILE_RELEASE_LTO: fat
        run: |
          rust=$(sed -n 's/^rust-version = "\([0-9.]*\)".*/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --target "$TARGET" --no-self-update
          echo "RUSTUP_TOOLCHAIN=$rust" >>"$GITHUB_ENV"
          cargo "+$rust" build --release --locked --package freeboard --target "$TARGET"

      - name: Check that the tag is the version
        run: diff <("$BINARY" --version) <(echo "freeboard ${GITHUB_REF_NAME#v}")

      - name: Package
        run: python packaging/package.py --out dist "$TARGET=$BINARY"

      - name: Install each package, and cap a server's result with it
        run: |
          mkdir -p smoke/archive
          python -m venv smoke/pip
          if [[ $RUNNER_OS == Windows ]]; then
            scripts=smoke/pip/Scripts
            python -m zipfile --extract dist/*.zip smoke/archive
          else
            scripts=smoke/pip/bin
            tar -xzf dist/*.tar.gz -C smoke/archive
          fi
          "$scripts/python" -m pip install --no-index dist/*.whl
          npm install --offline --ignore-scripts --prefix smoke/npm ./dist/*.tgz
          for folder in "$scripts" smoke/npm/node_modules/.bin smoke/archive/*; do
            "$folder/freeboard" demo >smoke/demo.txt
            grep -F '[freeboard] list_orders returned' smoke/demo.txt
            grep -F '{"state":"paid","n":2858}' smoke/demo.txt
          done

      - name: Package the libraries, and cap a result with each
        run: |
          python -m pip install "$(grep '^maturin==' interop/requirements.txt)"
          python packaging/libraries.py --out libraries
          python -m pip install --no-index --find-links libraries freeboard
          python -c "import freeboard as f; c = f.Capper(); assert c.read(c.cap('t', [1] * 99999).handle, jq='add') == '99999'"
          npm install --offline --ignore-scripts --prefix smoke/node ./libraries/*.tgz
          cp libraries/* dist
          cd smoke/node
          node --input-type=module -e "import { Capper } from 'freeboard'; const c = new Capper();
            const sum = await c.read((await c.cap('t', Array(99999).fill(1))).handle, { jq: 'add' });
            process.exit(sum === '99999' ? 0 : 1);"

      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.target }}
          path: dist/*
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: ${{ env.BINARY }}
          if-no-files-found: error

  draft:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: built

      - name: Add the npm package for all platforms, and the checksums
        run: |
          binaries=()
          for binary in built/{aarch64,x86_64}-*/*; do
            binaries+=("$(basename "$(dirname "$binary")")=$binary")
          done
          python3 packaging/package.py --only npm --out dist "${binaries[@]}"
          npx --offline --yes --package ./dist/*.tgz freeboard --version
          for packages in built/packages-*; do cp "$packages"/* dist; done
          cd dist
          sha256sum freeboard* >SHA256SUMS

      - name: Attach the files to a draft release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
