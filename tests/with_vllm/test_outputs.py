"""What vLLM does with generated ids gives the same in both modes: streams, stop strings, logprobs and grammars."""

import pickle
import random
import subprocess
import sys
from types import SimpleNamespace

import pytest
import vllm_servers
import xgrammar
import zoo
from vllm import SamplingParams
from vllm.tokenizers.detokenizer_utils import convert_ids_list_to_tokens
from vllm.v1.engine.detokenizer import IncrementalDetokenizer
from vllm.v1.structured_output.backend_guidance import GuidanceBackend
from vllm.v1.structured_output.backend_types import StructuredOutputOptions
from vllm.v1.structured_output.backend_xgrammar import XgrammarBackend

TEXT = "Herons wait  by the mill 東京 🙂. STOP and go on."
SCHEMA = '{"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}'


@pytest.fixture(params=["smollm2", "llama-2"])
def renderers(request):
    folder = str(zoo.folder(request.param))
    return [vllm_servers.renderer(vllm_servers.MODEL, mode, tokenizer=folder) for mode in ("anytok", "hf")]


def streamed(tokenizer, ids, **options):
    request = SimpleNamespace(request_id="one", prompt_token_ids=ids[:2], sampling_params=SamplingParams(**options))
    detokenizer, deltas = IncrementalDetokenizer.from_new_request(tokenizer, request), []
    for id_ in ids[2:]:
        stop = detokenizer.update([id_], False)
        deltas.append(detokenizer.get_next_output_text(stop is not None, delta=True))
        if stop:
            break
    return deltas


@pytest.mark.parametrize("options", [{}, {"stop": [" STOP"]}, {"skip_special_tokens": False}])
def test_streams(renderers, options):
    ours, theirs = (renderer.tokenizer for renderer in renderers)
    ids = [*theirs.encode(TEXT), theirs.eos_token_id, *random.Random(1).choices(range(len(theirs)), k=200)]
    deltas = streamed(ours, ids, **options)
    assert deltas == streamed(theirs, ids, **options)
    assert "東京 🙂." in "".join(deltas)
    assert ("go on" in "".join(deltas)) == ("stop" not in options)


def test_the_tokens_of_logprobs(renderers):
    def answers(tokenizer):
        # A model may have more rows than tokens. vLLM 0.33 fails on those by itself, so they are asked for directly.
        beyond = tokenizer.convert_ids_to_tokens([size + 2]), tokenizer.decode([size + 2])
        return convert_ids_list_to_tokens(tokenizer, list(range(size))), beyond

    size = len(renderers[1].tokenizer)
    assert answers(renderers[0].tokenizer) == answers(renderers[1].tokenizer)


@pytest.mark.parametrize("backend", [XgrammarBackend, GuidanceBackend])
def test_grammars_allow_the_same_tokens(renderers, backend):
    def masks(renderer):
        tokenizer = renderer.tokenizer
        compiler = backend(renderer.config, tokenizer, len(tokenizer))
        grammar, found = compiler.compile_grammar(StructuredOutputOptions.JSON, SCHEMA), []
        for id_ in answer:
            mask = xgrammar.allocate_token_bitmask(1, len(tokenizer))
            grammar.fill_bitmask(mask, 0)
            found.append(mask.tolist())
            assert grammar.accept_tokens("one", [id_])
        return found

    stock = renderers[1].tokenizer
    answer = stock.encode('\n{"city": "Cork 東"}', add_special_tokens=False)
    answer = answer[len(stock.encode("\n", add_special_tokens=False)) :]
    assert masks(renderers[0]) == masks(renderers[1])


def test_the_tokenizer_can_be_sent_to_another_process(renderers):
    ours = renderers[0].tokenizer
    copy = pickle.loads(pickle.dumps(ours))
    assert (copy.encode(TEXT), copy.max_token_id) == (ours.encode(TEXT), ours.max_token_id)


def test_registering_loads_no_more_than_importing_anytok():
    script = (
        "import sys, anytok, vllm.engine.arg_utils; before = set(sys.modules);"
        "vllm.plugins.load_general_plugins(); from vllm.tokenizers import TokenizerRegistry as registry;"
        "print('anytok' in registry.tokenizers, [name for name in set(sys.modules) - before if 'anytok' in name])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "True ['anytok.adapters.vllm']"
