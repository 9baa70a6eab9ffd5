#!/bin/sh
# Behind `make dist`: deploy/dist.sh VERSION OS/ARCH... fills dist/ with an archive for each platform, and their checksums.
set -eu
cd "$(dirname "$0")/.."
version=$1
shift
case "$version" in
'' | *[!A-Za-z0-9.+_-]*)
	echo 'Name the version in letters, digits and . + _ -, as in: make dist VERSION=v1.0.0' >&2
	exit 1
	;;
esac
cli=$(go list ./cmd/cli)
commit=$(git rev-parse HEAD 2>/dev/null || true)

rm -rf dist
for platform; do
	name=lifeboat-$version-${platform%/*}-${platform#*/}
	echo "dist/$name.tar.gz"
	CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath \
		-ldflags "-s -w -X $cli.releaseVersion=$version -X $cli.releaseCommit=$commit" -o "dist/$name/lifeboat" ./cmd/lifeboat
	mkdir "dist/$name/deploy"
	cp -R ./*.md docs "dist/$name"
	cp -R deploy/systemd deploy/prometheus deploy/grafana "dist/$name/deploy"
	tar -C dist -czf "dist/$name.tar.gz" "$name"
	rm -r "dist/$name"
done
cd dist
shasum -a 256 -- *.tar.gz >SHA256SUMS
