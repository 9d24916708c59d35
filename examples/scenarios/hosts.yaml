name: A host with no elicitation is told to wait for the user
target: ${python} -m mcp_server_orders --demo
profiles: [cline, claude-desktop]
steps:
  - tool: create_order
    arguments: {items: [{sku: CUP-001, quantity: 1}]}
    expect:
      error: true
      text: {$matches: ^Waiting for the user}
  - tool: list_orders
    expect: {data: {orders: []}}

---
name: A host that answers by itself places no order
target: ${python} -m mcp_server_orders --demo
profiles: [auto-decline, empty-accept, empty-accept@2025-11-25]
steps:
  - tool: create_order
    arguments: {items: [{sku: CUP-001, quantity: 1}]}
    questions:
      - answer: {confirm: true}  # what the person would have said
    expect: {data: {status: not_confirmed}}
  - tool: list_orders
    expect: {data: {orders: []}}

---
name: A host that walks away places no order
target: ${python} -m mcp_server_orders --demo
transports: [streamable-http]
profiles: [late-answer, never-answers, disconnect@2025-11-25]
steps:
  - tool: create_order
    arguments: {items: [{sku: CUP-001, quantity: 1}]}
    questions:
      - answer: {confirm: true}
    expect: {abandoned: true}
  - tool: list_orders
    expect: {data: {orders: []}}

---
name: An approval that is sent twice places one order
target: ${python} -m mcp_server_orders --demo
profiles: [replay, replay@2025-11-25]
steps:
  - tool: create_order
    arguments: {items: [{sku: CUP-001, quantity: 1}]}
    questions:
      - answer: {confirm: true}
    expect: {data: {status: placed}}
  - tool: list_orders
    expect: {data: {orders: [{status: placed}]}}

---
name: A question expires
target: ${python} -m mcp_server_orders --demo --question-ttl 0.3
profiles: [never-answers@2025-11-25, late-answer@2026-07-28]
steps:
  - tool: create_order
    arguments: {items: [{sku: CUP-001, quantity: 1}]}
    questions:
      - answer: {confirm: true}
    expect: {data: {status: not_confirmed, reason: expired}}
