ARG BASE=python:3.13-slim
FROM ${BASE}
RUN pip install --no-cache-dir --root-user-action=ignore "aiohttp>=3.14,<4" "openai>=3,<4" \
    && python -m compileall -q -j0 -x site-packages /usr/local/lib/python3.13
WORKDIR /testbed
COPY standin.py client.py ./
RUN python -m compileall -q .
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["python", "-u", "-m", "standin"]
