#!/usr/bin/env python3
"""Works on one task in a sandbox. The clock starts with the first call.

  attempt instructions               print the task's instructions
  attempt run [-t SECONDS] COMMAND   run a shell command; without one, run what is on standard input
  attempt finish                     end the attempt; what is handed in by then is graded

The working folder, exported variables and background jobs carry over from one command to the next. A command is ended
at its timeout, 300 seconds by default, with all that it started. Start long work as `COMMAND > LOG 2>&1 &`.
"""

import argparse
import json
import socket
import sys
from pathlib import Path


def read_request() -> dict[str, object]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("instructions")
    actions.add_parser("finish")
    run = actions.add_parser("run")
    run.add_argument("-t", "--timeout", default="300")
    run.add_argument("command", nargs=argparse.REMAINDER)
    request = vars(parser.parse_args())
    if request["action"] == "run":
        request["command"] = " ".join(request["command"]) or sys.stdin.read()
    return request


def main() -> int:
    request = read_request()
    try:
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(str(Path(__file__).resolve().with_name("socket")))
            server.sendall(json.dumps(request).encode() + b"\n")
            reply = json.loads(server.makefile("rb").readline())
    except (OSError, ValueError):
        print("The attempt is over.")
        return 1
    print(reply["text"])
    return int(reply["status"])


if __name__ == "__main__":
    sys.exit(main())
