"""Calls each tool with the official MCP client, and prints what it saw. Usage: SERVER COMMAND"""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

PATCH = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-TWO = 3\n+TWO = 2\n"
CALLS = {
    "review": ("review", {"base": "main", "head": "HEAD"}),
    "verify": ("verify", {"patch": PATCH}),
    "run": ("run", {"language": "python", "code": "print(6 * 7)"}),
    "wrong": ("review", {"base": "absent"}),
}


async def main():
    seen = {"progress": []}

    async def on_progress(progress, total, message):
        seen["progress"].append(message)

    server = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        seen["tools"] = [tool.name for tool in (await session.list_tools()).tools]
        for label, call in CALLS.items():
            result = await session.call_tool(*call, progress_callback=on_progress)
            seen[label] = result.model_dump(mode="json", by_alias=True)
    print(json.dumps(seen))


asyncio.run(main())
