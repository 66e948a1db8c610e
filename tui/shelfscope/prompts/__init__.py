"""What goes to a provider: requests, their parts and their cost, and each provider's rules."""
