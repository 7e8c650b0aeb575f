# Holds a pod's namespaces open where the usual pause image cannot be pulled.
FROM scratch
COPY busybox /busybox
USER 65532:65532
ENTRYPOINT ["/busybox", "sleep", "365d"]
