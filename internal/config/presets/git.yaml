# From the tool list of mcp-server-git 2026.10.19.
programs: [mcp-server-git, mcp_server_git]
tools:
  # It is marked as not idempotent, so going back to a branch would be answered with a replay, and not happen.
  git_checkout: {idempotent: true}
