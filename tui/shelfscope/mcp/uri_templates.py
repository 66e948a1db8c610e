"""The URI templates of resources, by the SDK's parser. The SDK is loaded once a server runs."""

from shelfscope.base.jsontext import Record


def template_variables(template: str) -> list[str]:
    """Empty for a template that is not valid; the server's answer to it then says more."""
    from mcp.shared.uri_template import UriTemplate

    try:
        return list(UriTemplate.parse(template).variable_names)
    except ValueError:
        return []


def expanded(template: str, values: Record) -> str:
    """The URI with these values."""
    from mcp.shared.uri_template import UriTemplate

    return UriTemplate.parse(template).expand({key: str(value) for key, value in values.items()})
