from e2e.scenarios.steps import finish_without_loss, server, tier, wait_for_answers


def test_a_volume_that_two_nodes_would_need_is_named(cluster, workload, start):
    on_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [cluster.cpu_nodes[0]]}
    storage = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    volume = storage | {
        "capacity": {"storage": "1Gi"},
        "hostPath": {"path": "/var/lib/models", "type": "DirectoryOrCreate"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
    }
    claim = storage | {"volumeName": workload.namespace, "resources": {"requests": {"storage": "1Gi"}}}
    workload.create(
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": workload.namespace},
            "spec": volume,
        },
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "weights"}, "spec": claim},
    )
    template = server(volumeMounts=[{"name": "weights", "mountPath": "/weights"}])
    template["spec"]["volumes"] = [{"name": "weights", "persistentVolumeClaim": {"claimName": "weights"}}]
    client = start(template=template, cpu=tier(), gpu=tier())
    client.set(rate=2, stream=True)

    workload.edit({"placement": {"mode": "GPU"}})
    assert "ReadWriteOnce volume weights" in workload.wait_for_condition("Blocked", "True", "VolumeConflict")
    wait_for_answers(workload, client)
    assert workload.condition("Ready")["status"] == "True"
    assert set(finish_without_loss(client).by_target) == {"cpu"}


def test_a_crash_a_missing_secret_and_a_closed_port_are_named(workload, start):
    client = start(cpu=tier(maxReplicas=1))
    client.set(rate=2, stream=True)

    workload.edit({"cpu": {"template": server(command=["python", "-c", "raise SystemExit(3)"])}})
    assert "exit code 3" in workload.wait_for_condition("Blocked", "True", "CrashLooping")

    template = server(volumeMounts=[{"name": "token", "mountPath": "/token"}])
    template["spec"]["volumes"] = [{"name": "token", "secret": {"secretName": "absent"}}]
    workload.edit({"cpu": {"template": template}})
    assert '"absent" not found' in workload.wait_for_condition("Blocked", "True", "VolumeUnavailable")
    wait_for_answers(workload, client)
    finish_without_loss(client)

    # Ready by its own probe, but not listening where the gateway calls.
    closed = server(readinessProbe={"tcpSocket": {"port": 8080}, "periodSeconds": 1})
    closed["spec"]["volumes"] = None
    workload.edit({"port": 8099, "service": {"port": 8080}, "cpu": {"template": closed}})
    client.set(rate=1)
    assert "spec.port" in workload.wait_for_condition("Connected", "False", "PodUnreachable")
    workload.edit({"port": 8080})
    finish_without_loss(client)
