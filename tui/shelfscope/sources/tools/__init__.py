"""Reading tool definitions and the manifests that hold them."""
