"""JSON Schema: whether a schema is sound, and whether arguments fit it."""
