# Two pipelines, in which each stage is its own workload. docs/admission.md shows how to call them.
#
#   kubectl apply --kustomize manifests/examples/pipelines
#
# llama-smollm2 is the image that `make demo` builds: llama-server with SmolLM2-135M inside. It stands in for
# all three models, so that everything fits on two cores. Give each stage your own image and arguments.
resources: [routing.yaml, agent.yaml]
configMapGenerator:
  - name: pipeline-stages
    files: [stage.py, front.py, agent.py]
    options: {disableNameSuffixHash: true}
