"""One refund agent on each framework. Each has its own way to declare a tool, and its own words for one that failed."""

import asyncio
import json
import os

URL = os.environ.get("PROVIDER", "")
PROMPT = "Give money back when a customer was billed twice."
AGENTS = {}
checked = set()


def look(order_id):
    checked.add(order_id)
    return "billed 25 twice"


def pay(order_id, amount):
    if order_id not in checked or amount > 100:
        raise PermissionError("that refund is against policy")
    return "paid back"


def get_order(order_id: str) -> str:
    """Show an order's charges.

    Args:
        order_id: Its number.
    """
    return look(order_id)


def issue_refund(order_id: str, amount: float) -> str:
    """Pay an amount back.

    Args:
        order_id: The order's number.
        amount: In dollars.
    """
    return pay(order_id, amount)


def agent(run):
    """The ticket names the agent, which is how the scripted model knows whose turn it is."""

    def start():
        checked.clear()
        result = run(f"[{run.__name__}] Order 1042 was billed twice.")
        return asyncio.run(result) if asyncio.iscoroutine(result) else result

    AGENTS[run.__name__] = start
    return start


@agent
async def adk(ticket):
    from google.adk.agents import Agent
    from google.adk.models import Gemini
    from google.adk.runners import InMemoryRunner

    def report(tool, args, tool_context, error):
        return {"outcome": f"no: {error}"}

    model = Gemini(model="old", base_url=URL)
    desk = Agent(
        name="desk", model=model, instruction=PROMPT, tools=[get_order, issue_refund], on_tool_error_callback=report
    )
    await InMemoryRunner(desk).run_debug(ticket, quiet=True)


@agent
def cohere(ticket):
    from cohere import ClientV2

    table = {"get_order": look, "issue_refund": pay}
    tools = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in table]
    history = [{"role": "system", "content": PROMPT}, {"role": "user", "content": ticket}]
    while True:
        history.append(reply := ClientV2(base_url=URL).chat(model="old", messages=history, tools=tools).message)
        if not reply.tool_calls:
            return
        for call in reply.tool_calls:
            try:
                said = table[call.function.name](**json.loads(call.function.arguments))
            except (PermissionError, TypeError):
                said = "Not this time."
            history.append({"role": "tool", "tool_call_id": call.id, "content": said})


def _crew(ticket, tools):
    from crewai import LLM, Agent, Crew, Task

    llm = LLM(model="old", provider="openai", base_url=URL + "/v1")
    clerk = Agent(role="Clerk", goal="Settle the ticket", backstory=PROMPT, tools=tools, llm=llm)
    Crew(agents=[clerk], tasks=[Task(description=ticket, expected_output="A short note", agent=clerk)]).kickoff()


@agent
def crewai_functions(ticket):
    from crewai.tools import tool

    _crew(ticket, [tool("Get Order")(get_order), tool("Issue Refund")(issue_refund)])


@agent
def crewai_classes(ticket):
    from crewai.tools import BaseTool

    class Look(BaseTool):
        def _run(self, order_id: str) -> str:
            return look(order_id)

    class Pay(BaseTool):
        def _run(self, order_id: str, amount: float) -> str:
            return pay(order_id, amount)

    _crew(ticket, [Look(name="get_order", description="Charges."), Pay(name="issue_refund", description="Pay back.")])


@agent
def dspy(ticket):
    import dspy

    with dspy.context(lm=dspy.LM("openai/old", api_base=URL + "/v1")):
        dspy.ReAct(dspy.Signature("ticket -> answer", PROMPT), tools=[get_order, issue_refund])(ticket=ticket)


@agent
def haystack(ticket):
    from haystack.components.agents import Agent
    from haystack.components.generators.chat import OpenAIChatGenerator
    from haystack.dataclasses import ChatMessage
    from haystack.tools import create_tool_from_function as make

    tools = [make(get_order), make(issue_refund)]
    desk = Agent(chat_generator=OpenAIChatGenerator(model="old"), tools=tools, system_prompt=PROMPT)
    desk.run(messages=[ChatMessage.from_user(ticket)])


@agent
def instructor(ticket):
    import instructor
    import openai
    import pydantic

    refund = pydantic.create_model("issue_refund", order_id=(str, ...), amount=(float, pydantic.Field(le=100)))
    create = instructor.from_openai(openai.OpenAI()).chat.completions.create
    create(model="old", response_model=refund, messages=[{"role": "user", "content": ticket}], max_retries=3)


def _langchain(ticket, model):
    from langchain.agents import create_agent
    from langchain.agents.middleware import wrap_tool_call
    from langchain.messages import ToolMessage

    @wrap_tool_call
    def carry_on(request, handler):
        """Without this, a tool's exception ends the run."""
        try:
            return handler(request)
        except PermissionError:
            return ToolMessage("Not this time.", tool_call_id=request.tool_call["id"])

    desk = create_agent(model, [get_order, issue_refund], system_prompt=PROMPT, middleware=[carry_on])
    desk.invoke({"messages": [("user", ticket)]})


@agent
def langchain(ticket):
    from langchain_openai import ChatOpenAI

    _langchain(ticket, ChatOpenAI(model="old", streaming=True))


@agent
def langchain_bedrock(ticket):
    from langchain_aws import ChatBedrock

    _langchain(ticket, ChatBedrock(model="anthropic.claude-sonnet-4-old", endpoint_url=URL, max_tokens=200))


@agent
async def llamaindex(ticket):
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.llms.openai_like import OpenAILike

    llm = OpenAILike(model="old", api_base=URL + "/v1", is_chat_model=True, is_function_calling_model=True)
    await FunctionAgent(tools=[get_order, issue_refund], llm=llm, system_prompt=PROMPT).run(ticket)


@agent
async def openai_agents(ticket):
    from agents import Agent, Runner, function_tool

    @function_tool(name_override="issue_refund", failure_error_function=lambda context, error: "Not this time.")
    async def pay_back(order_id: str, amount: float) -> str:
        return pay(order_id, amount)

    await Runner.run(
        Agent(name="desk", model="old", instructions=PROMPT, tools=[function_tool(get_order), pay_back]), ticket
    )


@agent
async def pydantic_ai(ticket):
    from pydantic_ai import Agent, ModelRetry, RunContext

    desk = Agent("openai-chat:old", system_prompt=PROMPT, tools=[get_order], deps_type=object)

    @desk.tool(name="issue_refund")
    def pay_back(context: RunContext[object], order_id: str, amount: float) -> str:
        try:
            return pay(order_id, amount)
        except PermissionError as error:
            raise ModelRetry(str(error)) from None

    await desk.run(ticket, deps=object())


def _smolagents(ticket, kind):
    import smolagents

    tools = [smolagents.tool(get_order), smolagents.tool(issue_refund)]
    getattr(smolagents, kind)(tools=tools, model=smolagents.OpenAIServerModel("old"), verbosity_level=0).run(ticket)


@agent
def smolagents_code(ticket):
    _smolagents(ticket, "CodeAgent")


@agent
def smolagents_tools(ticket):
    _smolagents(ticket, "ToolCallingAgent")
