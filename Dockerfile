ARG BASE=python:3.13-slim

FROM ${BASE} AS package
WORKDIR /source
COPY pyproject.toml ./
RUN python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")' \
    | pip install --no-cache-dir --root-user-action=ignore --requirement /dev/stdin
COPY . ./
RUN pip install --no-cache-dir --root-user-action=ignore --no-build-isolation --no-deps --root /package .

FROM ${BASE}
# Dependencies get a layer of their own, so that a change to the code rebuilds in seconds.
# Everything is compiled here, because a read-only root would compile it again at every start.
COPY pyproject.toml /usr/local/share/infershift/
RUN python -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
    < /usr/local/share/infershift/pyproject.toml \
    | pip install --no-cache-dir --root-user-action=ignore --requirement /dev/stdin \
    && python -m compileall -q -j0 -x site-packages "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=package /package /
USER 65532:65532
ENTRYPOINT ["infershift"]
