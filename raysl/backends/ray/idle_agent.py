"""A script that stands in for one of a Ray node's two agents, each a second of imports.

    python standin.py PORT_FILE AGENT_COMMAND...

It publishes a port and sleeps. raysl never calls an agent, but if the host program asks for a
runtime environment, it becomes the real agent and Ray repeats the call.
"""

import os
import socket
import sys

if __name__ == "__main__":
    file, *command = sys.argv[1:]
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with open(f"{file}.new", "w") as published:
            published.write(str(port))
        os.replace(f"{file}.new", file)
        server.accept()[0].close()
    flag = "--runtime-env-agent-port="
    os.execv(command[0], [f"{flag}{port}" if word.startswith(flag) else word for word in command])
