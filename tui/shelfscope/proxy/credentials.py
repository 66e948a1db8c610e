"""Finds the credentials that a flow carries, so that none of them is ever stored."""

from shelfscope.base.secrets.credentials import credentials_in
from shelfscope.proxy.flow import Flow


def credentials_of(flow: Flow) -> frozenset[str]:
    """The credentials in a flow's headers, query and address. A placeholder is not one."""
    address = str(flow.destination.address) if flow.destination else ""
    return credentials_in([*flow.request.headers, *flow.request.query], address)
