"""Prompt builders: the Catalog and the hosts, behind one interface."""
