"""What goes to a provider: the shapes of tool definitions, and each provider's rules."""
