"""The first program in the sandbox: `python -I -S inside.py SOCKET COMMAND...`.

It gets its variables from cub, so that none is on a disk or a command line. It opens the ports
that lead out, and hands them to cub's proxy. Every command pays for its start, so it imports only
what is built into Python.
"""

import _socket
import marshal
import posix
import sys

SIGPIPE, SIGXFSZ = 13, 25  # Python ignores them, and its children would too


def listen(port: int) -> _socket.socket:
    listener = _socket.socket()
    listener.bind(("127.0.0.1", port))
    listener.listen(128)
    return listener


def proxy_variables(port: int) -> dict[str, str]:
    names = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
    urls = dict.fromkeys(
        (*names, "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), f"http://127.0.0.1:{port}"
    )
    java = "".join(f" -D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={port}" for s in ("http", "https"))
    java += " -Daether.connector.http.useSystemProperties=true"
    own = dict.fromkeys(("NO_PROXY", "no_proxy"), "localhost,127.0.0.1,::1,0.0.0.0")
    return urls | own | dict.fromkeys(("MAVEN_OPTS", "GRADLE_OPTS"), java)


def main(door: str, *command: str) -> int:
    cub = _socket.socket(_socket.AF_UNIX)
    start, (folder, _, name) = posix.getcwd(), door.rpartition("/")
    posix.chdir(folder)  # a socket's path must be short
    cub.connect(name)
    posix.chdir(start)
    with open(cub.fileno(), "rb", closefd=False) as stream:
        variables, ports = marshal.load(stream)
    if listeners := [listen(port) for port in ports]:
        handles = b"".join(each.fileno().to_bytes(4, sys.byteorder) for each in listeners)
        cub.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, handles)])
        for name, value in proxy_variables(listeners[0].getsockname()[1]).items():
            variables[name] = variables.get(name, "") * name.endswith("_OPTS") + value
    argv = ["/usr/bin/env", *command]
    child = posix.posix_spawn(argv[0], argv, variables, setsigdef=(SIGPIPE, SIGXFSZ))
    code = posix.waitstatus_to_exitcode(posix.waitpid(child, 0)[1])
    cub.shutdown(_socket.SHUT_WR)  # cub then says what it refused, which few programs show
    while refusals := cub.recv(4096):
        posix.write(2, refusals)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    posix._exit(main(*sys.argv[1:]))  # without the time that Python takes to clean up
