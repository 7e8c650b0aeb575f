"""The pinned programs that tests use, each installed on first use and without root."""

from pathlib import Path

from e2e.harness import conda
from e2e.harness.processes import HarnessError

KUBERNETES_VERSION = "1.34.3"
LLAMA_CPP = "llama.cpp ==9222 cpu*"

_PROGRAMS_BY_PACKAGE = {
    f"kubernetes-client =={KUBERNETES_VERSION}": ["kubectl"],
    f"kubernetes-server =={KUBERNETES_VERSION}": [
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
        "kube-proxy",
        "kubelet",
    ],
    "kubernetes-helm ==4.2.0": ["helm"],
    "kubernetes-kind ==0.31.0": ["kind"],
    "etcd ==3.4.16": ["etcd"],
    "coredns ==1.8.4": ["coredns"],
    "actionlint ==1.7.12": ["actionlint"],
    "ollama ==0.24.0 cpu*": ["ollama"],
    LLAMA_CPP: ["llama-quantize", "llama-server"],
}
_PACKAGES = {program: spec for spec, programs in _PROGRAMS_BY_PACKAGE.items() for program in programs}


def path(program: str) -> Path:
    if program not in _PACKAGES:
        raise HarnessError(f"{program} is not a pinned tool; choose from {', '.join(sorted(_PACKAGES))}")
    spec = _PACKAGES[program]
    return conda.environment(spec.split()[0], [spec]) / "bin" / program
