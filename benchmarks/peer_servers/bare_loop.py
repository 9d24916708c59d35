"""The floor: Python reading and writing JSON lines, with no protocol and no validation."""

import json
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

for line in sys.stdin:
    message = json.loads(line)
    result = {"tools": []}
    if message["method"] == "tools/call":
        now = datetime.now(ZoneInfo(message["params"]["arguments"]["timezone"]))
        result = {"content": [{"type": "text", "text": now.isoformat()}]}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
