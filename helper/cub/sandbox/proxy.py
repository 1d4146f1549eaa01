"""The sandbox's only way out: an HTTP proxy that admits some hosts, and ports of this machine."""

import base64
import marshal
import re
import selectors
import socket
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from cub.base.process import uninterrupted
from cub.sandbox.hosts import Address, Hosts, refusal

CONNECT_SECONDS = 30
MAX_HEAD = 2**16
_REQUEST = re.compile(r"(CONNECT |[A-Z]+ http://)([\w.-]{1,253})(?::(\d{1,5}))?(/\S*)? (HTTP/\S+)")


class ProxyRequest(NamedTuple):
    address: Address
    is_tunnel: bool
    line: str
    direct_line: str  # as the host itself wants it
    headers: list[str]
    body: bytes  # as much as has come


def _in_thread(work: Callable[..., None], connection: socket.socket, *more: object) -> None:
    def run() -> None:
        with connection, suppress(OSError, ValueError):  # either end may go away
            work(connection, *more)

    with uninterrupted():  # the thread inherits that, so signals stay with cub's own
        threading.Thread(target=run, daemon=True).start()


def _callers(
    listeners: Sequence[socket.socket], until: socket.socket
) -> Iterator[tuple[socket.socket, int]]:
    """Each new connection with its listener's position, until the other end of `until` closes."""
    with selectors.DefaultSelector() as waiting:
        for position, each in enumerate((*listeners, until)):
            waiting.register(each, selectors.EVENT_READ, position)
        while (position := waiting.select()[0][0].data) < len(listeners):
            yield listeners[position].accept()[0], position


def _pour(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(2**16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _join(client: socket.socket, server: socket.socket) -> None:
    with server:
        server.settimeout(None)
        (sender := threading.Thread(target=_pour, args=(client, server), daemon=True)).start()
        _pour(server, client)
        sender.join()


def _connect(address: Address, is_tunnel: bool) -> tuple[socket.socket, list[str] | None]:
    """To the host or, with the headers that it needs, to the user's own proxy."""
    from urllib.request import getproxies, proxy_bypass

    theirs = getproxies().get("https" if is_tunnel else "http")
    if theirs and not proxy_bypass(address.host):
        url = urlsplit(theirs if "//" in theirs else f"//{theirs}")
        login = base64.b64encode(unquote(f"{url.username}:{url.password or ''}").encode()).decode()
        server = socket.create_connection((url.hostname, url.port or 80), CONNECT_SECONDS)
        return server, [f"Proxy-Authorization: Basic {login}"] if url.username else []
    found = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
    if any(ip_address(each[4][0]).is_link_local for each in found):
        raise PermissionError("a link-local address may hand out a cloud's credentials")
    return socket.create_connection(address, CONNECT_SECONDS), None


class Proxy:
    def __init__(self, hosts: Hosts | None, variables: Mapping[str, str], ports: list[int]) -> None:
        """Without `hosts` it only hands out the variables. `ports` lead to this machine's own."""
        self._hosts, self._variables = hosts, dict(variables)
        self._ports = [0, *ports] if hosts else []
        self.refused: set[str] = set()

    @contextmanager
    def serving(self, path: Path) -> Iterator[None]:
        def serve(until: socket.socket) -> None:
            with door:
                for command, _ in _callers([door], until):
                    _in_thread(self._attend, command)

        door = socket.create_server(str(path), family=socket.AF_UNIX)
        ours, theirs = socket.socketpair()
        with ours:
            _in_thread(serve, theirs)
            yield

    def _attend(self, command: socket.socket) -> None:
        """For as long as one command runs. inside.py is the other end."""
        command.sendall(marshal.dumps((self._variables, self._ports)))
        handles, refused = socket.recv_fds(command, 1, len(self._ports))[1], set[str]()
        with ExitStack() as stack:
            listeners = [stack.enter_context(socket.socket(fileno=each)) for each in handles]
            for client, position in _callers(listeners, command):
                if position:
                    _in_thread(self._forward, client, self._ports[position])
                else:
                    _in_thread(self._relay, client, refused)
        command.sendall(f"\n{refusal(refused)}\n".encode() if refused else b"")

    def _forward(self, client: socket.socket, port: int) -> None:
        if self._hosts and self._hosts.is_open:
            self._hosts.admit(Address("localhost", port))
        _join(client, socket.create_connection(("localhost", port), CONNECT_SECONDS))

    def _relay(self, client: socket.socket, refused: set[str]) -> None:
        request = _read_request(client)
        if not (self._hosts and self._hosts.admit(address := request.address)):
            for names in (refused, self.refused):
                names.add(str(request.address))
            _answer(client, "403 Forbidden", refusal([str(request.address)]))
            return
        try:
            server, for_proxy = _connect(address, request.is_tunnel)
        except OSError as error:
            _answer(client, "502 Bad Gateway", f"Cannot reach {address}: {error}.")
            return
        if request.is_tunnel and for_proxy is None:
            client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        else:
            server.sendall(_head(request, for_proxy))
        server.sendall(request.body)
        _join(client, server)


def _read_request(client: socket.socket) -> ProxyRequest:
    received = b""
    while b"\r\n\r\n" not in received and len(received) < MAX_HEAD:
        if not (more := client.recv(MAX_HEAD)):
            break
        received += more
    head, _, body = received.partition(b"\r\n\r\n")
    first, *headers = head.decode("latin-1").split("\r\n")
    if not (found := _REQUEST.fullmatch(first)) or int(found[3] or 80) >= 2**16:
        raise ValueError("this is no request for a proxy")
    address, method = Address(found[2].lower(), int(found[3] or 80)), first.split()[0]
    direct = f"{method} {found[4] or '/'} {found[5]}"
    return ProxyRequest(address, method == "CONNECT", first, direct, headers, body)


def _head(request: ProxyRequest, for_proxy: list[str] | None) -> bytes:
    kept = [h for h in request.headers if not h.lower().startswith(("proxy-", "connection:"))]
    # A second request on the connection might be meant for another host.
    kept += ["Connection: close"] * (not request.is_tunnel)
    first = [request.direct_line] if for_proxy is None else [request.line, *for_proxy]
    return "\r\n".join([*first, *kept, "", ""]).encode("latin-1")


def _answer(client: socket.socket, status: str, text: str) -> None:
    client.sendall(f"HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{text}\n".encode())
