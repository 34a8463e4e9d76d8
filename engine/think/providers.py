"""Talking to a provider through pydantic-ai. This is slow to import, so it is loaded only for a configured model."""

import asyncio
from contextlib import suppress
from typing import Any

from pydantic_ai import direct, messages
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from engine.config.model import Endpoint, ModelSettings
from engine.store.fields import storable
from engine.text import Secrets, one_line, span
from engine.think.exchange import Question, Said, ToolCall, Unavailable

_ANSWER = "answer"
_TRANSCRIPT = messages.ModelMessagesTypeAdapter


class Providers:
    def __init__(self, settings: ModelSettings, secrets: Secrets) -> None:
        self._settings, self._secrets = settings, secrets
        self._endpoints: dict[bool, Endpoint] = {False: settings, True: settings.triage or settings}
        self._clients: list[Any] = []
        self._models = {triage: self._connect(endpoint) for triage, endpoint in self._endpoints.items()}

    def _connect(self, endpoint: Endpoint) -> Model:
        # Left unset, the key and the address would be taken from the environment, and a retry go uncounted.
        key = endpoint.api_key.get_secret_value() if endpoint.api_key else "none"
        if endpoint.provider == "anthropic":
            from anthropic import AsyncAnthropic
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            url = endpoint.base_url or "https://api.anthropic.com"
            self._clients.append(anthropic := AsyncAnthropic(api_key=key, base_url=url, max_retries=0))
            return AnthropicModel(endpoint.name, provider=AnthropicProvider(anthropic_client=anthropic))
        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.profiles.openai import OpenAIModelProfile
        from pydantic_ai.providers.openai import OpenAIProvider

        url = endpoint.base_url or "https://api.openai.com/v1"
        self._clients.append(openai := AsyncOpenAI(api_key=key, base_url=url, max_retries=0))
        profile = OpenAIModelProfile(
            openai_chat_supports_max_completion_tokens=False,
            # A local server holds the answer to its schema without showing that to the model.
            native_output_requires_schema_in_instructions=True,
        )
        return OpenAIChatModel(
            endpoint.name,
            provider=OpenAIProvider(openai_client=openai),
            profile=profile if endpoint.provider == "local" else None,
        )

    async def close(self) -> None:
        for client in self._clients:
            await client.close()

    async def send(self, question: Question) -> Said:
        local = self._endpoints[question.triage].provider == "local"
        history = [*_TRANSCRIPT.validate_python(question.transcript), _request(question)]
        try:
            async with asyncio.timeout(self._settings.timeout.total_seconds()):
                response = await direct.model_request(
                    self._models[question.triage],
                    history,
                    model_settings={"max_tokens": self._settings.max_output_tokens},
                    model_request_parameters=_parameters(question, local=local),
                    instrument=False,
                )
            return _said(question, history, response, None if local else _price(response))
        except Exception as error:
            raise self._unavailable(error) from None

    def _unavailable(self, error: Exception) -> Unavailable:
        if isinstance(error, TimeoutError):
            return Unavailable(
                f"The model did not answer in {span(self._settings.timeout)}.", transient=True, free=False
            )
        if isinstance(error, ModelHTTPError):
            said = one_line(self._secrets.scrub(str(error.body or "")), 200)
            transient = error.status_code in (408, 429) or error.status_code >= 500
            return Unavailable(
                f"The model's server said {error.status_code}. {said}".strip(), transient=transient
            )
        if any(type(cause).__name__ == "ConnectError" for cause in _causes(error)):
            return Unavailable("The model's server cannot be reached. Is base_url right?", transient=True)
        said = one_line(self._secrets.scrub(str(error)), 200)
        return Unavailable(f"The model could not be used: {said}", transient=True, free=False)


def _causes(error: BaseException | None) -> list[BaseException]:
    return [error, *_causes(error.__cause__)] if error else []


def _request(question: Question) -> messages.ModelRequest:
    parts: list[messages.ModelRequestPart] = [
        messages.ToolReturnPart(result.name, result.text, result.id) for result in question.results
    ]
    parts += [messages.UserPromptPart(question.text)] if question.text else []
    return messages.ModelRequest(parts, instructions=question.instructions)


def _said(
    question: Question,
    history: list[messages.ModelMessage],
    response: messages.ModelResponse,
    dollars: float | None,
) -> Said:
    history[-1].instructions = None  # type: ignore[union-attr]  # They are sent afresh with each call.
    for part in response.parts:
        vars(part).update(_storable(vars(part)))
    text, calls = response.text or "", tuple(map(_call, response.tool_calls))
    if question.shape:
        text, calls = next((call.args_as_json_str() for call in response.tool_calls), text), ()
    transcript = _TRANSCRIPT.dump_python([*history, response], mode="json")
    cut_off = response.finish_reason == "length"
    return Said(text, () if cut_off else calls, transcript, response.usage.total_tokens, dollars, cut_off)


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {storable(key): _storable(item) for key, item in value.items()}
    return [*map(_storable, value)] if isinstance(value, list) else storable(value)


def _without_lengths(schema: Any) -> Any:
    """llama.cpp makes a grammar of the tools, and gives up on all of it at a long `maxLength`."""
    if isinstance(schema, dict):
        return {k: _without_lengths(v) for k, v in schema.items() if k != "maxLength" or isinstance(v, dict)}
    return [*map(_without_lengths, schema)] if isinstance(schema, list) else schema


def _parameters(question: Question, *, local: bool) -> ModelRequestParameters:
    if not question.shape:
        return ModelRequestParameters(
            function_tools=[
                ToolDefinition(
                    name=tool.name,
                    description=tool.description,
                    parameters_json_schema=_without_lengths(tool.schema) if local else tool.schema,
                    strict=False,
                )
                for tool in question.tools
            ]
        )
    schema = question.shape.model_json_schema()
    if local:
        # Local servers hold even a small model to a schema, but not to calling a tool.
        shape = OutputObjectDefinition(schema, name=_ANSWER, strict=False)
        return ModelRequestParameters(output_mode="native", output_object=shape)
    tool = ToolDefinition(
        name=_ANSWER,
        description="Give your answer.",
        parameters_json_schema=schema,
        kind="output",
        strict=False,
    )
    return ModelRequestParameters(output_mode="tool", output_tools=[tool], allow_text_output=False)


def _call(part: messages.ToolCallPart) -> ToolCall:
    with suppress(ValueError, AssertionError):
        return ToolCall(part.tool_call_id, part.tool_name, part.args_as_dict(raise_if_invalid=True))
    return ToolCall(part.tool_call_id, part.tool_name, None)


def _price(response: messages.ModelResponse) -> float | None:
    with suppress(LookupError, AssertionError):
        return float(response.cost().total_price)
    return None
