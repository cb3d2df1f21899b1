"""The tools that an agent has over MCP. Only `protocol` imports the SDK."""
