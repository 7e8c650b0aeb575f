"""Raw-JSON access to the Kubernetes API."""
