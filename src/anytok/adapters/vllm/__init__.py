"""The plugin behind vLLM's `--tokenizer-mode anytok`, `--tool-call-parser anytok` and `--reasoning-parser anytok`."""

from anytok.support.imports import importing

NAME = "anytok"


def register() -> None:
    """Every process of vLLM calls this at its start. It gives only names, which are imported if they are chosen."""
    with importing:
        from vllm.reasoning import ReasoningParserManager
        from vllm.renderers.registry import RENDERER_REGISTRY
        from vllm.tokenizers import TokenizerRegistry
        from vllm.tool_parsers import ToolParserManager

    TokenizerRegistry.register(NAME, f"{__name__}.tokenizer", "Loader")
    RENDERER_REGISTRY.register(NAME, f"{__name__}.renderer", "AnytokRenderer")
    ToolParserManager.register_lazy_module(NAME, f"{__name__}.parsers", "AnytokToolParser")
    ReasoningParserManager.register_lazy_module(NAME, f"{__name__}.parsers", "AnytokReasoningParser")
