"""The MCP server: an agent reads results and runs suites. Only a person promotes or registers.

`command`, `tools` and `dispatch` are the server's process, which executes none of the user's code.
`worker`, `handlers` and `paging` are the process that it starts for each call.
"""
