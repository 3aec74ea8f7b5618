"""One refund agent in each kind of process, for tests to copy. Each takes its servers from the environment."""

WORK = """
import os, requests, shop

def issue_refund(order_id, amount):
    requests.post(os.environ["API"] + "/refunds", json={"amount": amount}).raise_for_status()
    return "refunded"

def get_order(order_id):
    return requests.get(os.environ["API"] + "/orders/" + order_id).text

def agent():
    return shop.agent("Charged twice", dict(issue_refund=issue_refund, get_order=get_order))

def worker(*_):
    __import__("time").sleep(0.3)
    agent()

if __name__ == "__main__":
    agent()
"""
HEAD = """
import asyncio, json, multiprocessing, os, subprocess, sys, time, pytest, shop, work
from concurrent.futures import ProcessPoolExecutor
from pytest_replay import *

API = os.environ["API"]

def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout

def agent(call):
    tools = work.issue_refund, work.get_order
    shop.agent("Charged twice", {tool.__name__: lambda tool=tool, **fields: call(tool, fields) for tool in tools})

def in_pool(method):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context(method)) as pool:
        agent(lambda tool, fields: pool.submit(tool, **fields).result())

def by_url(get, post):
    agent(lambda tool, f: post(API + "/refunds", {"amount": f["amount"]}) if "amount" in f else get(API + "/orders/1"))
"""
NODE = """
const post = (url, body) =>
  fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
const tools = {
  issue_refund: async ({ amount }) => (await post(`${process.env.API}/refunds`, { amount })).status,
  get_order: async () => (await fetch(`${process.env.API}/orders/1`)).text(),
};
const schemas = Object.keys(tools).map((name) => ({ type: "function", function: { name } }));
const messages = [{ role: "system", content: "Help." }, { role: "user", content: "Charged twice" }];
for (;;) {
  const body = { model: "old", messages, tools: schemas };
  const { message } = (await (ASK)).choices[0];
  if (!message.tool_calls) break;
  messages.push(message);
  for (const { id, function: call } of message.tool_calls) {
    const content = String(await tools[call.name](JSON.parse(call.arguments)));
    messages.push({ role: "tool", tool_call_id: id, content });
  }
}
"""
ON_FETCH = NODE.replace("ASK", "(await post(`${process.env.PROVIDER}/v1/chat/completions`, body)).json()")
ON_SDK = 'import OpenAI from "openai";' + NODE.replace("ASK", "new OpenAI().chat.completions.create(body)")
CURL = (
    'by_url(lambda url: run("curl", "-s", url), lambda url, body: run("curl", "-s", "--json", json.dumps(body), url))'
)
PYTHON = """
def python(code):
    return [sys.executable, "-c", "import os, time, work\\n" + code]
"""
