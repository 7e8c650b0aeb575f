ARG BASE=python:3.13-slim
FROM ${BASE}
COPY prometheus pod_discovery.py /opt/prometheus/
USER 65532:65532
ENTRYPOINT ["/opt/prometheus/prometheus"]
