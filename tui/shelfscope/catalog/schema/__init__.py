"""JSON Schema: whether a schema is valid, and whether arguments fit it."""
