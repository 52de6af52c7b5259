"""Serves the three fictional example sites on loopback.

python examples/serve.py                    on ports 8801 to 8803, until Ctrl-C
python examples/serve.py honspark check     on free ports, for one command, which gets the three addresses
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread

SITES = Path(__file__).parent / "sites"
PORTS = {"conformant": 8801, "poor": 8802, "french": 8803}


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *arguments: object) -> None:
        pass


@contextmanager
def example_sites(fixed_ports: bool = False) -> Iterator[dict[str, str]]:
    """Yields each site's address by its name."""
    addresses = {}
    with ExitStack() as servers:
        for name, port in PORTS.items():
            handler = partial(QuietHandler, directory=str(SITES / name))
            server = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", port if fixed_ports else 0), handler))
            Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
            servers.callback(server.shutdown)
            addresses[name] = f"http://127.0.0.1:{server.server_port}/"
        yield addresses


def main(command: list[str]) -> int:
    with example_sites(fixed_ports=not command) as addresses:
        for name, address in addresses.items():
            print(f"Serving the {name} site at {address}", file=sys.stderr)
        if command:
            return subprocess.call([*command, *addresses.values()])
        with suppress(KeyboardInterrupt):
            Event().wait()
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except OSError as error:
        sys.exit(f"serve.py: {error}. Check the command, or that ports 8801 to 8803 are free.")
