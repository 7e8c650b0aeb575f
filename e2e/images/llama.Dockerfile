ARG BASE=python:3.13-slim
FROM ${BASE}
COPY server /opt/llama
COPY smollm2-135m-instruct.gguf /models/
# The image holds only MKL's single-threaded library.
ENV PATH=/opt/llama/bin:$PATH MKL_THREADING_LAYER=SEQUENTIAL
USER 65532:65532
ENTRYPOINT ["llama-server"]
