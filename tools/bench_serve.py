"""`bcmr serve` beside fastText behind the same router, JSON library and uvicorn settings. Also the peer's server.

Each server is one process. One client keeps a number of connections busy, each with one request at a time.
"""

import contextlib
import json
import re
import selectors
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import psutil

from tools.peers import prepared
from tools.timing import BCMR, Cost, call, in_turns

BATCH = 1000
_LENGTH = re.compile(rb"content-length: (\d+)\r\n")


def serve_fasttext(model_path: str) -> None:
    """It has no limits, Host check or reloading to pay for, and gives the probability of its one label."""
    import fasttext
    import msgspec
    import uvicorn
    from starlette.responses import Response
    from starlette.routing import Route, Router

    from bcmr.serve.run import SETTINGS

    model, result = fasttext.load_model(model_path), msgspec.defstruct("Result", ["text", "label", "score"], gc=False)

    async def predict(request):
        texts = msgspec.json.decode(await request.body())["texts"]
        answers = zip(texts, *model.predict(list(map(prepared, texts))), strict=True)
        results = [result(text, label[0][9:], float(chance[0])) for text, label, chance in answers]
        return Response(msgspec.json.encode({"results": results}), media_type="application/json")

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"Serving at http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    app = Router([Route("/predict", predict, methods=["POST"])])
    uvicorn.Server(uvicorn.Config(app, **SETTINGS)).run([listener])


class Server(NamedTuple):
    process: psutil.Popen
    port: int


@contextlib.contextmanager
def running(*command: object, **options) -> Iterator[Server]:
    with psutil.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            said = ""
            while not (address := re.search(r"Serving .*:(\d+)\n", said)):
                if not (line := process.stderr.readline()):
                    raise RuntimeError(f"The server did not start: {said}")
                said += line
            yield Server(process, int(address[1]))
        finally:
            if process.poll() is None:
                process.terminate()


def requests_of(sentences: Sequence[str], size: int, count: int) -> list[bytes]:
    endless = cycle(sentences)
    bodies = (json.dumps({"texts": list(islice(endless, size))}).encode() for _ in range(count))
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return [head % len(body) + body for body in bodies]


def _is_whole(response: bytearray) -> bool:
    head_end = response.find(b"\r\n\r\n")
    return head_end > 0 and len(response) == head_end + 4 + int(_LENGTH.search(response)[1])


def send_all(server: Server, requests: Sequence[bytes], connections: int) -> None:
    unsent = iter(requests)
    with selectors.DefaultSelector() as selector:
        for request in islice(unsent, connections):
            connection = socket.create_connection(("127.0.0.1", server.port))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(connection, selectors.EVENT_READ, bytearray())
            connection.sendall(request)
        while selector.get_map():
            for key, _ in selector.select():
                connection, response = key.fileobj, key.data
                response += (received := connection.recv(1 << 16))
                if not received or not b"HTTP/1.1 200".startswith(response[:12]):
                    raise RuntimeError(f"A request failed: {response[:300]}")
                if not _is_whole(response):
                    continue
                response.clear()
                if request := next(unsent, None):
                    connection.sendall(request)
                else:
                    selector.unregister(connection)
                    connection.close()


def memory_over(server: Server, requests: Sequence[bytes], steps: int = 5) -> list[float]:
    """Resident megabytes at the start, and after each share of the requests."""
    sizes = [server.process.memory_info().rss / 1e6]
    for step in range(steps):
        send_all(server, requests[step::steps], 16)
        sizes.append(server.process.memory_info().rss / 1e6)
    return sizes


def measure(
    model: object, fasttext_model: object, sentences: Sequence[str], repeats: int, requests: int = 100_000
) -> tuple[dict[str, dict[str, Cost]], list[float]]:
    """By kind of work, the time for one request of `ours` and `theirs`. Then `memory_over` so many single requests."""
    singles = requests_of(sentences, 1, requests)
    batches = requests_of(sentences, BATCH, max(requests // 500, 4))
    loads = {
        "serve, one sentence a request, 16 connections": (singles[: requests // 5], 16),
        "serve, one sentence a request, 1 connection": (singles[: requests // 20], 1),
        f"serve, {BATCH:,} sentences a request, 4 connections": (batches, 4),
    }
    with (
        running(*BCMR, "serve", "-m", model, "--port", 0) as ours,
        running(sys.executable, "-m", "tools.bench_serve", fasttext_model) as theirs,
    ):

        def job(server: Server, load: list[bytes], connections: int):
            send_all(server, load[:100], connections)
            return call(lambda: send_all(server, load, connections), per=len(load))

        costs = {
            work: in_turns(repeats, ours=job(ours, *load), theirs=job(theirs, *load)) for work, load in loads.items()
        }
        return costs, memory_over(ours, singles)


if __name__ == "__main__":
    serve_fasttext(sys.argv[1])
