name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

jobs:
  check:
    permissions:
      contents: read
    uses: ./.github/workflows/check.yaml

  packages:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
      packages: write
    steps:
    - uses: actions/checkout@v5
      with: {persist-credentials: false}
    - name: Name the packages after this repository
      run: |
        {
          echo "VERSION=${GITHUB_REF_NAME#v}"
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
          echo "CHARTS=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          echo "DIST=$RUNNER_TEMP/dist"
        } >> "$GITHUB_ENV"
    - name: Package the chart and the manifests
      run: .github/package-chart "$VERSION" "$IMAGE" "$DIST"
    - name: Build the binaries
      run: |
        docker buildx create --use
        docker buildx build --file deploy/Dockerfile --platform linux/amd64,linux/arm64 \
          --target binary --output "$RUNNER_TEMP/binaries" .
        for arch in amd64 arm64; do
          tar --create --gzip --owner 0 --group 0 --file "$DIST/ration-$VERSION-linux-$arch.tar.gz" \
            --directory "$RUNNER_TEMP/binaries/linux_$arch" ration LICENSE
        done
    - name: Push the image and the chart
      env:
        TOKEN: ${{ github.token }}
      run: |
        docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
        helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
        docker buildx build --file deploy/Dockerfile --platform linux/amd64,linux/arm64 --push \
          --tag "$IMAGE:$VERSION" \
          --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
          --label "org.opencontainers.image.version=$VERSION" \
          --label "org.opencontainers.image.revision=$GITHUB_SHA" .
        helm push "$DIST/ration-$VERSION.tgz" "$CHARTS"
    - uses: actions/upload-artifact@v6
      with:
        name: dist
        path: ${{ runner.temp }}/dist
        if-no-files-found: error

  release:
    needs: packages
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
    - uses: actions/download-artifact@v7
      with: {name: dist}
    - env:
        GH_TOKEN: ${{ github.token }}
      run: |
        sha256sum ration* > SHA256SUMS
        gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes \
          --prerelease=${{ contains(github.ref_name, '-') }} ration* SHA256SUMS
