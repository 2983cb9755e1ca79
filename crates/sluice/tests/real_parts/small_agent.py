"""The least that is an agent, for the `command` kind: a model with a shell, which prints what each call used."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from typing import Any

messages: list[dict[str, Any]] = [{"role": "user", "content": sys.stdin.read()}]
while True:
    body = {"model": os.environ["SLUICE_MODEL"], "messages": messages, "tools": [{"name": "Bash"}]}
    try:
        with urllib.request.urlopen(f"{sys.argv[1]}/v1/messages", json.dumps(body).encode()) as response:
            reply = json.load(response)
    except urllib.error.HTTPError as error:
        sys.exit(f"HTTP {error.code}, Retry-After: {error.headers.get('Retry-After')}")
    print(json.dumps({"usage": {"tokens": sum(reply["usage"].values()), "cost": 0.0002}}), flush=True)
    block = reply["content"][0]
    if block["type"] == "text":
        print(block["text"])
        break
    subprocess.run(block["input"]["command"], shell=True, check=False)
    result = {"type": "tool_result", "tool_use_id": block["id"]}
    messages += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]
