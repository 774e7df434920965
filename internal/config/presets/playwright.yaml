# From the tool list of @playwright/mcp 0.0.88, with every capability on.
programs: ["@playwright/mcp", playwright-mcp, mcr.microsoft.com/playwright/mcp]
tools:
  # The page moves on between calls, so the same call again is a new step.
  "browser_*": {repeatable: true}
  # These are marked as reads, and all that they do is write a file. The second holds the browser's cookies.
  browser_pdf_save: {read_only: false}
  browser_storage_state: {read_only: false}
