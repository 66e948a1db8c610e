"""Asking a real model which skill or tool it picks. Nothing that it asks for is ever run."""
