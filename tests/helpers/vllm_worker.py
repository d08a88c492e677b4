"""For `vllm serve --worker-cls`. PyPI's vLLM has no kernels for a CPU, so here transformers runs the model.

Decoding is greedy. A request whose `vllm_xargs` has a "reply" gets those ids instead, as far as its grammar allows.
"""

from copy import copy
from functools import cache

import numpy as np
import torch
from transformers import AutoModelForCausalLM
from vllm.v1.outputs import EMPTY_MODEL_RUNNER_OUTPUT, LogprobsLists
from vllm.v1.worker.worker_base import CompilationTimes, WorkerBase

# The most logprobs that a request may ask for, besides the chosen token's.
TOP = 3
load_model = cache(AutoModelForCausalLM.from_pretrained)


class Worker(WorkerBase):
    def init_device(self):
        self.requests, self.scheduled = {}, []

    def do_nothing(self, *_, **__):
        pass

    load_model = initialize_from_config = reset_encoder_cache = shutdown = do_nothing

    def get_supported_tasks(self):
        return ("generate",)

    def get_kv_cache_layer_configs(self):
        return {}

    get_kv_cache_spec = get_kv_cache_layer_configs  # its name in earlier releases

    def compile_or_warm_up_model(self):
        return CompilationTimes(0, 0)

    def execute_model(self, step):
        for new in step.scheduled_new_reqs:
            self.requests[new.req_id] = new, []
        self.scheduled = list(step.num_scheduled_tokens)
        return None if self.scheduled else EMPTY_MODEL_RUNNER_OUTPUT

    def sample_tokens(self, grammars):
        names = grammars.structured_output_request_ids if grammars else []
        masks = {name: grammars.grammar_bitmask[row] for row, name in enumerate(names)}
        best, logprobs = [], []
        for name in self.scheduled:
            request, generated = self.requests[name]
            scores = self.scores(request, generated)
            if name in masks:
                allowed = np.unpackbits(masks[name].view(np.uint8), count=len(scores), bitorder="little")
                scores[torch.from_numpy(allowed == 0)] = -1e9
            top = scores.log_softmax(0).topk(TOP)
            best.append(top.indices[[0, *range(TOP)]].numpy())
            logprobs.append(top.values[[0, *range(TOP)]].numpy())
            generated.append(int(top.indices[0]))
        output = copy(EMPTY_MODEL_RUNNER_OUTPUT)
        output.req_ids, output.sampled_token_ids = self.scheduled, [[int(row[0])] for row in best]
        output.logprobs = LogprobsLists(np.array(best), np.array(logprobs), np.ones(len(best), int))
        if hasattr(output, "req_id_to_index"):  # in earlier releases
            output.req_id_to_index = {name: row for row, name in enumerate(self.scheduled)}
        return output

    def scores(self, request, generated):
        if reply := (request.sampling_params.extra_args or {}).get("reply"):
            scores = -torch.linspace(1, 2, self.model_config.get_vocab_size())
            scores[reply[min(len(generated), len(reply) - 1)]] = 0
            return scores
        with torch.no_grad():
            ids = torch.tensor([request.prompt_token_ids + generated])
            return load_model(self.model_config.model, dtype=torch.float32)(ids, logits_to_keep=1).logits[0, -1]
