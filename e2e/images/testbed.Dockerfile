ARG BASE=python:3.13-slim
FROM ${BASE}
RUN pip install --no-cache-dir --root-user-action=ignore \
    "aiohttp>=3.14,<4" "grpcio>=1.70,<2" "openai>=3,<4" "prometheus-client>=0.24,<1" \
    && python -m compileall -q -j0 -x site-packages /usr/local/lib/python3.13
WORKDIR /testbed
COPY *.py e2e/images/
RUN python -m compileall -q .
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["python", "-u", "-m", "e2e.images.standin"]
