"""A call that asks: its body as a live task, and the three routes by which its questions travel.

`desk`, `call`, `request`, `routes`, `replies` and `sealing` serve every call. The other modules
need the ledger, and load only when a call first asks.
"""
