"""The files that a workspace may hold. Each one's reader is imported only if the file is there."""

CONFIG_FILE = "shelfscope.toml"
# Beside the configuration. The app saves here the turns that it keeps as probes.
PROBES_FOLDER = "probes"
CITY_MARK = ".sprawling"
# Several programs read this file, and its servers are the workspace's own too.
MCP_JSON = ".mcp.json"
