"""Files to a Snapshot: workspaces, skills, manifests, server lists and cities."""
