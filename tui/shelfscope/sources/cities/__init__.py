"""Reading a sprawling city's folders and settings."""
