"""Tries a message on a real host, with the addons that keep the host from acting."""
