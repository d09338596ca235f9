import json
import os
import sys

import anyio
from mcp import Client, StdioServerParameters

from okfkit.agents.current import CurrentVault
from okfkit.agents.mcp_server import make_server
from okfkit.agents.session import Session
from okfkit.base.settings.write import set_setting
from tests.support.dsh import checkout
from tests.support.vaults import git, topic_text, write


def test_a_real_client_calls_every_tool(vault, tmp_path):
    arguments = ["-m", "okfkit", "--vault", vault.root, "mcp"]
    server = StdioServerParameters(
        command=sys.executable, args=arguments, env=dict(os.environ), cwd=checkout(tmp_path / "shop")
    )

    replies = []

    async def talk():
        async with Client(server) as client:
            called = set()

            async def call(name, **given):
                called.add(name)
                result = await client.call_tool(name, given)
                assert not result.is_error, result
                replies.append(result.content)
                return json.loads(result.content[0].text)

            assert "long-term memory" in client.instructions
            assert len((await client.list_tools()).tools) == 6
            slug = (await call("topic_save", title="退款流程", conclusion="退款三天到账。", triggers=["退款"]))["slug"]
            assert (await call("topic_open", slug=slug))["project"] == "example.com/acme/shop"
            assert (await call("topic_search", query="退款"))["results"][0]["slug"] == slug
            assert (await call("topic_history", slug=slug))["entries"][0]["by"] == "mcp"
            set_setting(None, "model.provider", "deepseek-official")  # only dsh could call it
            set_setting(None, "model.name", "deepseek-chat")
            assert (await call("topic_observe", kind="decision", text="We ship on Fridays."))["id"]
            assert await call("topic_enrich")
            bad = await client.call_tool("topic_search", {})
            assert bad.is_error and "query: Field required" in bad.content[0].text

            set_setting(None, "agents.memory_tools", True)
            first = (await call("memory_write", text="Builds take a minute."))["record"]["id"]
            second = (await call("memory_write", text="Tests run on two cores."))["record"]["id"]
            assert (await call("memory_update", id=first, tags=["ci"]))["updated"]
            assert (await call("memory_confirm", id="*"))["confirmed"] == 3
            assert (await call("memory_merge", targetId=first, sourceIds=[second]))["merged"]
            assert "two cores" in (await call("memory_search", query="builds"))["results"][0]["text"]
            assert (await call("memory_forget", id=slug))["deleted"]
            assert [record["id"] for record in (await call("memory_list", tags=["ci"]))["records"]] == [first]
            assert called == {tool.name for tool in (await client.list_tools()).tools}

    anyio.run(talk)
    assert git(vault.root, "status", "--porcelain") == ""
    [[_, titles], *later] = replies
    assert "退款流程" in titles.text and "topic_open takes a title" in titles.text
    assert {len(reply) for reply in later} == {1}


def test_parallel_first_calls_get_the_titles_once(vault, tmp_path):
    write(vault, "a.md", topic_text(title="Refunds"))
    server = make_server(CurrentVault(vault.root), Session("mcp", "", str(tmp_path)))
    sizes = []

    async def search(client):
        sizes.append(len((await client.call_tool("topic_search", {"query": "refunds"})).content))

    async def talk():
        async with Client(server) as client, anyio.create_task_group() as calls:
            for _ in range(4):
                calls.start_soon(search, client)

    anyio.run(talk)
    assert sorted(sizes) == [1, 1, 1, 2]


def test_the_titles_are_looked_for_once_in_a_project_that_has_none(vault, tmp_path):
    write(vault, "a.md", topic_text(title="Refunds", project="blog"))
    server = make_server(CurrentVault(vault.root), Session("mcp", "", str(tmp_path)))

    async def talk():
        async with Client(server) as client:
            await client.call_tool("topic_search", {"query": "refunds"})
            write(vault, "b.md", topic_text(title="Invoices"))
            return (await client.call_tool("topic_search", {"query": "invoices"})).content

    [found] = anyio.run(talk)
    assert json.loads(found.text)["results"][0]["title"] == "Invoices"
