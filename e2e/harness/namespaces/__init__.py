"""A cluster made of Linux namespaces, for machines with root but no Docker.

One process, `hub`, is the first in new PID, network and mount namespaces. It runs the control plane and
starts a `node` in nested namespaces for each node. Ending the hub therefore ends every process, link and
mount of the cluster; only its cgroups and its folder need removing.
"""
