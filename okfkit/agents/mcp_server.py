"""Serves the tools to any MCP client, on standard input and output."""

import os
import threading
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.runner import serve_loop
from mcp.server.stdio import stdio_server

from okfkit.agents import session, session_state
from okfkit.agents.current import CurrentVault
from okfkit.agents.session import in_background
from okfkit.agents.tools.table import GUIDE, call_tool, describe_tools, offered_tools
from okfkit.base.failures import explain
from okfkit.base.version import VERSION
from okfkit.hosts.install import hooked_events
from okfkit.hosts.table import CLAUDE_CODE, HOSTS
from okfkit.recall.recaller import Recaller
from okfkit.recall.workspace import SharedNotes
from okfkit.vault.root import Vault


def _has_hooks(current: session.Session) -> bool:
    """Return True if the client's own hooks start the session and give it the titles."""
    host = HOSTS.get(current.agent)
    return host is not None and (host is CLAUDE_CODE or bool(hooked_events(host)))


def _at_call(vault: Vault, current: session.Session, params: types.CallToolRequestParams) -> session.Session:
    """Return the session in the directory where it is now, if its hook has said so. Ours does not follow a `cd`."""
    call = str((params.meta or {}).get("claudecode/toolUseId", ""))
    return current._replace(directory=session_state.take_caller(vault, call) or current.directory)


def make_server(vault: CurrentVault, current: session.Session) -> Server[Any]:
    notes, titles_given, giving_titles = SharedNotes(), threading.Event(), threading.Lock()

    def add_titles(texts: list[str]) -> None:
        def deliver(titles: session.Delivery) -> bool:
            texts.extend(filter(None, [titles.text]))
            if titles.text or not recaller.index.is_empty():  # an empty index may not be built yet
                titles_given.set()
            return True

        with Recaller(vault.get()) as recaller:
            session.give_titles(recaller, current, deliver)

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        settings = vault.settings()
        offered = offered_tools(settings)
        tools = [
            types.Tool(
                name=tool["name"],
                description=tool["description"],
                input_schema=tool["parameters"],
                annotations=types.ToolAnnotations(
                    read_only_hint=offered[tool["name"]].read_only, open_world_hint=False
                ),
            )
            for tool in describe_tools(settings)
        ]
        return types.ListToolsResult(tools=tools)

    def answer(params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            caller = _at_call(vault.get(), current, params)
            text, failed = call_tool(vault.get(), caller, params.name, params.arguments, notes), False
        except Exception as error:
            text, failed = str(explain(error)), True
        texts = [text]
        with giving_titles:  # or each of several parallel calls would get them
            if not titles_given.is_set() and not _has_hooks(current):
                session.quietly(add_titles, texts)
        content: list[types.ContentBlock] = [types.TextContent(type="text", text=text) for text in texts]
        return types.CallToolResult(content=content, is_error=failed)

    async def run_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await anyio.to_thread.run_sync(answer, params)

    return Server("okfkit", version=VERSION, instructions=GUIDE, on_list_tools=list_tools, on_call_tool=run_tool)


def serve(named_vault: str | None, directory: str | None = None) -> None:
    """Serve the tools until the client closes our input. `directory` decides the project."""
    vault = CurrentVault(named_vault)
    # MCP tells a server nothing of the conversation, so there is no session id.
    current = session.Session(os.environ.get("OKFKIT_AGENT") or "mcp", "", directory or os.getcwd())
    server = make_server(vault, current)

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            options = server.create_initialization_options()
            if (host := HOSTS.get(current.agent)) and host.handshake_only:
                async with outgoing:
                    await serve_loop(server, incoming, outgoing, lifespan_state=None, init_options=options)
            else:
                await server.run(incoming, outgoing, options)

    if not _has_hooks(current):
        in_background(lambda: session.start(vault.get(), current))
    anyio.run(run)
