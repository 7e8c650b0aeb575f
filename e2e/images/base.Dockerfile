# Takes the place of python:3.13-slim where no image can be pulled.
FROM scratch
COPY root /
ENV PATH=/usr/local/bin:/bin
