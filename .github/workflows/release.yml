# Makes a draft release from a tag. docs/releasing.md has the steps around it, and the secrets.
name: release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: '1.95'

jobs:
  linux:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: packaging/build
        env:
          DEB_MAINTAINER: ${{ vars.DEB_MAINTAINER }}
      - name: Try the .deb with AppArmor's restriction on
        run: |
          sudo apt-get install ./target/dist/*.deb
          test "$(aixgate --version)" = "aixgate ${GITHUB_REF_NAME#v}"
          aixgate doctor
          sudo apt-get remove --yes aixgate
      - name: Try each way to install
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          packaging/try target/dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: target/dist/*

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target x86_64-apple-darwin
      # Before any credential is on the machine, since this runs the dependencies' build scripts.
      - run: packaging/build --out "$RUNNER_TEMP/unsigned"
      - name: Sign and notarise, if there are credentials
        env:
          CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE }}
          CERTIFICATE_PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
          SIGNING_IDENTITY: ${{ secrets.SIGNING_IDENTITY }}
          NOTARY_KEY: ${{ secrets.NOTARY_KEY }}
          NOTARY_KEY_ID: ${{ secrets.NOTARY_KEY_ID }}
          NOTARY_ISSUER: ${{ secrets.NOTARY_ISSUER }}
        run: |
          cd "$RUNNER_TEMP"
          if [ -n "$CERTIFICATE" ]; then
            keychain=$PWD/signing.keychain-db password=$(uuidgen)
            base64 --decode <<<"$CERTIFICATE" >certificate.p12
            security create-keychain -p "$password" "$keychain"
            security unlock-keychain -p "$password" "$keychain"
            security import certificate.p12 -k "$keychain" -P "$CERTIFICATE_PASSWORD" -T /usr/bin/codesign
            security set-key-partition-list -S apple-tool:,apple: -k "$password" "$keychain" >/dev/null
            security list-keychains -d user -s "$keychain"
          fi
          if [ -n "$NOTARY_KEY" ]; then
            export NOTARY_KEY_FILE=$PWD/notary.p8
            echo "$NOTARY_KEY" >"$NOTARY_KEY_FILE"
          fi
          tar -xzf unsigned/*.tar.gz
          "$GITHUB_WORKSPACE/packaging/build" --binary aixgate/bin/aixgate
      - run: tar -xzf target/dist/*.tar.gz && aixgate/bin/aixgate doctor
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: target/dist/*

  draft:
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: packaging/publish dist "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - name: Sign the checksums, if there is a key
        env:
          RELEASE_PGP_KEY: ${{ secrets.RELEASE_PGP_KEY }}
        run: |
          if [ -n "$RELEASE_PGP_KEY" ]; then
            gpg --batch --import <<<"$RELEASE_PGP_KEY"
            gpg --batch --armor --detach-sign dist/SHA256SUMS
          fi
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
