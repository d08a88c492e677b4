"""The web app on loopback: the real `anytok ui` in a process of its own, or on a thread where a test can stop it."""

import asyncio
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import uvicorn
import zoo

from anytok.web import create_app

SERVED = {"gpt-2": "gpt2", "bert": "bert", "t5": "t5", "smollm2": "smollm2", "qwen2.5": "qwen2.5"}


@contextmanager
def server(folder, *arguments):
    """Yields its address. It runs in `folder`, finds the names of `SERVED` on ANYTOK_PATH and cannot reach the Hub."""
    (folder / "path").mkdir()
    for name, model in SERVED.items():
        (folder / "path" / name).symlink_to(zoo.folder(model))
    settings = {"ANYTOK_PATH": str(folder / "path"), "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(folder / "hub")}
    command = [sys.executable, "-m", "anytok", "ui", "--port", "0", "--no-browser", *arguments]
    log = folder / "errors.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, cwd=folder, env=os.environ | settings, stdout=subprocess.PIPE, stderr=errors
        ) as running,
    ):
        try:
            yield re.search(r"http\S+", running.stdout.readline().decode())[0]
        finally:
            running.terminate()
    # A stopping server gives open requests a second, which may be too little on a busy machine, and then says so.
    assert re.split(r"ERROR: +Cancel \d+ running task", log.read_text())[0] == ""


class Restartable:
    """Serves GPT-2, and comes back on the same port. While `answering` is clear, it accepts requests and hangs."""

    def __init__(self):
        self.answering = threading.Event()
        self.answering.set()
        self._port = 0
        self.start()
        self.address = f"http://127.0.0.1:{self._port}/"

    def start(self):
        app = create_app([str(zoo.folder("gpt2"))])

        async def gated(scope, receive, send):
            while not self.answering.is_set():
                await asyncio.sleep(0.02)
            await app(scope, receive, send)

        listener = socket.create_server(("127.0.0.1", self._port))
        self._port = listener.getsockname()[1]
        self._server = uvicorn.Server(
            uvicorn.Config(gated, log_config=None, lifespan="off", ws="none", timeout_graceful_shutdown=1)
        )
        self._thread = threading.Thread(target=self._server.run, args=[[listener]])
        self._thread.start()

    def stop(self):
        self.answering.set()
        self._server.should_exit = True
        self._thread.join()
