"""client.py TOOL ARGUMENTS OUTPUT COMMAND...: calls a tool with the official SDK."""

import asyncio
import json
import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters


async def main(tool, arguments, output, command, *args):
    server = StdioServerParameters(command=command, args=args, env=dict(os.environ))
    async with Client(server) as client:
        listed = await client.list_tools()
        assert tool in [t.name for t in listed.tools]
        result = await client.call_tool(tool, json.loads(arguments))
        Path(output).write_text(result.model_dump_json(by_alias=True))


asyncio.run(main(*sys.argv[1:]))
