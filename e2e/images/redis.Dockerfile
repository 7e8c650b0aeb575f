# Takes the place of both public images in the Redis example, where only the exporter uses its entrypoint.
ARG BASE=python:3.13-slim
FROM ${BASE}
COPY redis /opt/redis
COPY exporter /opt/redis/bin/redis_exporter
ENV PATH=/opt/redis/bin:$PATH
USER 65532:65532
ENTRYPOINT ["redis_exporter"]
