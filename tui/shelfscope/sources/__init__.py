"""Files to a Snapshot: workspaces, skills, manifests, cities, and watching them."""
