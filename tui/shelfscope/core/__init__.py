"""Values in, values out: the Catalog, its index and ranking, keys and the claim."""
