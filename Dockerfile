FROM golang:1.27-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath \
      -ldflags "-s -w -X github.com/lifeboat-dr/lifeboat/cmd/cli.releaseVersion=$VERSION" \
      -o bin/ ./cmd/lifeboat ./test/cmd/workload

# curl serves the health checks and the runbooks' scripts.
FROM alpine:3.22 AS base
RUN apk add --no-cache curl && install -d -o 65534 -g 65534 -m 700 /var/lib/lifeboat
COPY --from=build /src/bin/lifeboat /usr/local/bin/
WORKDIR /var/lib/lifeboat
USER 65534:65534

# For docker-compose.yml: the workload and the runbooks' scripts too.
FROM base AS tools
COPY --from=build /src/bin/workload /usr/local/bin/
COPY docs/runbooks/*.sh /usr/local/bin/

FROM base AS lifeboat
ENTRYPOINT ["lifeboat"]
