"""`anytok ui`: serves the web app."""

import argparse
import socket
import threading
import webbrowser

from anytok.cli import options
from anytok.comparison import DEFAULT_TOKENIZERS
from anytok.errors import TokenizerError
from anytok.support import extras


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_tokenizers(parser, " ".join(DEFAULT_TOKENIZERS))
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8765, help="the port, or 0 for a free one (default: %(default)s)")
    parser.add_argument("--allow-host", action="append", default=[], metavar="NAME", help="answer to this name too")
    parser.add_argument("--no-browser", action="store_true", help="do not open the page")


def run(args: argparse.Namespace) -> None:
    uvicorn = extras.require("uvicorn", "ui")
    app = extras.require("anytok.web", "ui").create_app(args.tokenizers, [args.host, *args.allow_host])
    is_v6 = ":" in args.host
    try:
        listener = socket.create_server((args.host, args.port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except (OSError, OverflowError) as error:
        reason = getattr(error, "strerror", None) or error
        raise TokenizerError(f"cannot listen on {args.host}: {reason}; choose another --port or --host") from None
    # Connections inherit this. Without it, a reply's body can wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    host = "localhost" if args.host in ("0.0.0.0", "::") else f"[{args.host}]" if is_v6 else args.host
    address = f"http://{host}:{listener.getsockname()[1]}/"
    print(f"anytok is at {address} (Ctrl-C stops it)", flush=True)
    if not args.no_browser:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)).run([listener])
