# Observe and undo for mcp-server-git. Its results are plain text.
servers:
  git:
    command: [uvx, mcp-server-git]
    tools:
      git_commit:
        before:
          tool: git_log
          args: &head '{"repo_path": args.repo_path, "max_count": 1}'
          state: result.content[0].text
        observe:
          tool: git_log
          args: *head
          happened: result.content[0].text != before && result.content[0].text.contains(args.message.trim())
          settle: 5s # raise this above the time that your commit hooks take

      git_create_branch:
        before:
          tool: git_branch
          args: &branches '{"repo_path": args.repo_path, "branch_type": "local"}'
          state: result.content[0].text.split("\n").exists(line, line != "" && line.substring(2) == args.branch_name)
        observe:
          tool: git_branch
          args: *branches
          happened: >
            !before && result.content[0].text.split("\n").exists(line, line != "" && line.substring(2) == args.branch_name)
          settle: 1s

      git_checkout:
        before:
          tool: git_branch
          args: *branches
          state: result.content[0].text.split("\n").filter(line, line.startsWith("* ")).map(line, line.substring(2))
        observe:
          tool: git_branch
          args: *branches
          # A commit or a tag shows as "(HEAD detached at ...)".
          happened: >
            result.content[0].text.split("\n").exists(line, line == "* " + args.branch_name ||
              line.startsWith("* (") && !(line.substring(2) in before))
          settle: 5s
        undo:
          tool: git_checkout
          args: '{"repo_path": args.repo_path, "branch_name": before[0]}'
