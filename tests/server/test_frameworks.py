"""Real agent frameworks finish a tool loop with a model that was trained for tools."""

import asyncio
import json
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from serving import Server

pytestmark = pytest.mark.full

MODEL = "HuggingFaceTB/SmolLM3-3B"
RULES = "Use the tools to answer. /no_think"
QUESTION = "What is the temperature in Lyon?"


@pytest.fixture(scope="module")
def url(build_dir):
    shards = json.loads(Path(hf_hub_download(MODEL, "model.safetensors.index.json")).read_text())[
        "weight_map"
    ]
    settings = ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"]
    for name in [*settings, "chat_template.jinja", *set(shards.values())]:
        folder = Path(hf_hub_download(MODEL, name)).parent
    with Server(build_dir / "octavo", folder, "-c", 4096, "--weight-cache", "none") as server:
        yield f"{server.url}/v1"


def run_openai_agents(url, tool):
    import agents
    import openai

    agents.set_tracing_disabled(True)
    model = agents.OpenAIResponsesModel("any", openai.AsyncOpenAI(base_url=url, api_key="none"))
    agent = agents.Agent(
        name="Forecaster",
        instructions=RULES,
        model=model,
        model_settings=agents.ModelSettings(temperature=0),
        tools=[agents.function_tool(tool)],
    )
    return asyncio.run(agents.Runner.run(agent, QUESTION, max_turns=4)).final_output


def run_pydantic_ai(url, tool):
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("any", provider=OpenAIProvider(base_url=url, api_key="none"))
    agent = Agent(model, instructions=RULES, tools=[tool], model_settings={"temperature": 0})
    return asyncio.run(agent.run(QUESTION, usage_limits=UsageLimits(request_limit=4))).output


def run_llm(url, tool):
    from llm.default_plugins.openai_models import Chat

    conversation = Chat("any", key="none", api_base=url, supports_tools=True).conversation()
    return conversation.chain(
        QUESTION, system=RULES, tools=[tool], options={"temperature": 0}, chain_limit=4
    ).text()


@pytest.mark.parametrize("run", [run_openai_agents, run_pydantic_ai, run_llm])
def test_a_tool_loop_ends_with_the_right_answer(url, run, monkeypatch, tmp_path):
    monkeypatch.setenv("LLM_USER_PATH", str(tmp_path))
    asked = []

    def get_temperature(city: str) -> str:
        """Gives the current temperature in a city."""
        asked.append(city)
        return "17 degrees Celsius"

    assert "17" in run(url, get_temperature)
    assert asked == ["Lyon"]
