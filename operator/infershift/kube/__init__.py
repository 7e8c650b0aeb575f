"""Raw-JSON access to the Kubernetes API, on the official client."""
