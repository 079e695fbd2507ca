# From the repository's root: docker build -f deploy/Dockerfile -t tranche .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /tranche ./cmd/tranche

FROM debian:stable-slim
# Add the programs that your tools and run steps need.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* && useradd --create-home --uid 10001 tranche
COPY --from=build /tranche /usr/local/bin/tranche
USER 10001
WORKDIR /home/tranche
ENTRYPOINT ["tranche"]
CMD ["worker"]
