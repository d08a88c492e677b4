"""vLLM's front end with no GPU: as a server on loopback, or in this process. Import this before vLLM."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache

import httpx
import psutil

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

os.environ |= {
    "VLLM_TARGET_DEVICE": "cpu",
    # With this, vLLM takes the Triton that is installed although it finds no GPU.
    "CUDA_VISIBLE_DEVICES": "",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OTEL_SDK_DISABLED": "true",
}


class Server:
    """A render server, which does all that `vllm serve` does before and after generating."""

    subcommand = "launch", "render"

    def __init__(self, log, model, *flags, **environment):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        command = [sys.executable, "-m", "vllm.entrypoints.cli.main", *self.subcommand, model, *flags]
        with open(log, "wb") as output:
            self.process = subprocess.Popen(
                [*command, "--host", "127.0.0.1", "--port", str(port)],
                stdout=output,
                stderr=output,
                env=os.environ | environment,
            )
        self._log = log
        self.client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False)

    def wait(self):
        deadline = time.monotonic() + 900
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                return self.client.get("/health").raise_for_status()
            except httpx.TransportError:
                time.sleep(0.5)
        raise RuntimeError(f"vLLM did not start:\n{self._log.read_text()[-4000:]}")

    def stop(self):
        if self.process.poll() is None:
            server = psutil.Process(self.process.pid)
            for process in *server.children(recursive=True), server:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()

    def post(self, path, **body):
        return self.client.post(path, json=body)


class GeneratingServer(Server):
    """`vllm serve` itself, with its engine and scheduler, on the worker of `vllm_worker`."""

    subcommand = ("serve",)

    def __init__(self, log, model, *flags):
        flags += "--worker-cls", "vllm_worker.Worker", "--enforce-eager", "--max-model-len", "1024"
        flags += ("--no-enable-prefix-caching",)  # the worker keeps no cache
        path = os.pathsep.join(filter(None, [os.path.dirname(__file__), os.environ.get("PYTHONPATH")]))
        # The second keeps the worker in the engine's process.
        super().__init__(log, model, *flags, PYTHONPATH=path, VLLM_ENABLE_V1_MULTIPROCESSING="0")


@contextmanager
def running(*servers):
    try:
        for server in servers:
            server.wait()
        yield servers
    finally:
        for server in servers:
            server.stop()


@cache
def renderer(model, mode, **options):
    from vllm.config import VllmConfig
    from vllm.engine.arg_utils import EngineArgs
    from vllm.renderers import renderer_from_config

    model_config = EngineArgs(model=str(model), tokenizer_mode=mode, **options).create_model_config()
    return renderer_from_config(VllmConfig(model_config=model_config))
