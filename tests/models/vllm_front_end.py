"""vLLM's own request model, grammar and parsers, with a given text in place of a model.

Runs under the Python of scripts/vllm_venv.sh. Each line in is {"body", "written", "finish",
"tokens", "flags"}, and each line out is {"response", "fits_grammar"}.
"""

import asyncio
import json
import sys

answers, sys.stdout = sys.stdout, sys.stderr  # vLLM logs to standard output

import xgrammar  # noqa: E402
from vllm.config import StructuredOutputsConfig  # noqa: E402
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest  # noqa: E402
from vllm.entrypoints.openai.chat_completion.serving import OpenAIServingChat  # noqa: E402
from vllm.entrypoints.openai.engine.protocol import RequestResponseMetadata  # noqa: E402
from vllm.outputs import CompletionOutput, RequestOutput  # noqa: E402
from vllm.reasoning import ReasoningParserManager  # noqa: E402
from vllm.tool_parsers import ToolParserManager  # noqa: E402
from vllm.v1.structured_output.backend_xgrammar import validate_xgrammar_grammar  # noqa: E402


class Tokenizer:
    """The parsers look up their tags, and nothing else."""

    def get_vocab(self):
        return {"<think>": 0, "</think>": 1, "<tool_call>": 2, "</tool_call>": 3}


def fits_grammar(request, text, config, *, whole):
    """Whether the server, with this configuration, would have let a model write the text."""
    sampling = request.to_sampling_params(request.max_completion_tokens, {})
    if sampling.structured_outputs is None:
        return True
    validate_xgrammar_grammar(sampling)
    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]))
    grammar = compiler.compile_json_schema(
        json.dumps(sampling.structured_outputs.json),
        any_whitespace=not config.disable_any_whitespace,
    )
    matcher = xgrammar.GrammarMatcher(grammar, terminate_without_stop_token=True)
    return matcher.accept_string(text) and matcher.is_terminated() == whole


async def respond(body, written, finish, tokens, flags):
    def flag(name):
        return flags[flags.index(name) + 1]

    # Its constructor wants an engine, so it is given only what writing a response reads.
    serving = object.__new__(OpenAIServingChat)
    vars(serving).update(
        tool_parser=ToolParserManager.get_tool_parser(flag("--tool-call-parser")),
        enable_auto_tools="--enable-auto-tool-choice" in flags,
        response_role="assistant",
        tool_call_id_type="random",
        use_harmony=False,
        enable_prompt_tokens_details=False,
        enable_log_outputs=False,
    )
    request, tokenizer = ChatCompletionRequest.model_validate(body), Tokenizer()
    request = serving.tool_parser(tokenizer, request.tools).adjust_request(request)
    reasoning = ReasoningParserManager.get_reasoning_parser(flag("--reasoning-parser"))

    async def generate():
        output = CompletionOutput(0, written, [0] * tokens, None, None, finish_reason=finish)
        yield RequestOutput("0", None, [0], None, [output], finished=True)

    response = await serving.chat_completion_full_generator(
        *(request, generate(), "0", request.model, [], tokenizer),
        RequestResponseMetadata(request_id="0"),
        reasoning(tokenizer, chat_template_kwargs=request.chat_template_kwargs),
    )
    config = StructuredOutputsConfig(**json.loads(flag("--structured-outputs-config")))
    fits = fits_grammar(request, written, config, whole=finish == "stop")
    return {"response": response.model_dump(mode="json"), "fits_grammar": fits}


for line in sys.stdin:
    print(json.dumps(asyncio.run(respond(**json.loads(line)))), file=answers, flush=True)
