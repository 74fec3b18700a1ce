"""Serve a Seg2Click model over HTTP. POST /click takes {"image": base64, "instructions": [...]}, and
/v1/chat/completions answers as OpenAI's API does. If GROUNDFLOW_API_KEY is set, clients must send that key."""

import argparse
import os
import socket
import sys
from ipaddress import ip_address
from pathlib import Path

from groundflow.cli.model_options import add_model_options, check_model_options, load_recent
from groundflow.errors import UserError

KEY_VARIABLE = "GROUNDFLOW_API_KEY"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on (default: 127.0.0.1, which only this machine can reach)",
    )
    parser.add_argument("--port", type=int, default=8000, metavar="N", help="0 takes any free port (default: 8000)")
    parser.add_argument(
        "--keep", type=int, default=8, metavar="N", help="how many recent screenshots stay encoded (default: 8)"
    )


def run(args: argparse.Namespace) -> None:
    from groundflow.serving.app import build_server

    check_model_options(args)
    if args.keep < 0:
        raise UserError("--keep must be at least 0.")
    key = os.environ.get(KEY_VARIABLE, "").strip()
    with socket.socket(socket.AF_INET6 if ":" in args.host else socket.AF_INET) as listener:
        # Bound first, so that a port in use is found before the model is loaded.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            listener.bind((args.host, args.port))
        except (OSError, OverflowError) as error:
            raise UserError(
                f"Cannot listen on {args.host}, port {args.port}: {error}. Choose another --host or --port."
            ) from None
        host, port, *_ = listener.getsockname()
        if not key and not ip_address(host).is_loopback:
            print(f"Anyone who can reach this machine can use the model. Set {KEY_VARIABLE}.", file=sys.stderr)
        name = Path(args.model).absolute().name if Path(args.model).is_dir() else args.model
        server = build_server(load_recent(args, args.keep).clicks, name, key)
        listener.listen()
        print(f"Serving {name} at http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)
        server.run([listener])
