"""OpenTelemetry traces in OTLP JSON, in the conventions of several instrumentations."""
