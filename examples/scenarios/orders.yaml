name: Only a confirmed order is placed
target: ${python} -m mcp_server_orders --demo --language en
transports: [stdio, sse, streamable-http]
profiles: [2025-06-18, 2025-11-25, 2026-07-28]
steps:
  - tool: create_order
    arguments: &two_teas
      items: [{sku: TEA-001, quantity: 2}]
    questions:
      - answer: decline
    expect:
      data: {status: not_confirmed, reason: declined}

  - tool: create_order
    arguments: *two_teas
    questions:
      - answer: cancel
    expect:
      data: {status: not_confirmed, reason: cancelled}

  # In a scenario, yes is text. Only the boolean true confirms.
  - tool: create_order
    arguments: *two_teas
    questions:
      - answer: {confirm: yes}
    expect:
      data: {status: not_confirmed, reason: invalid_answer}

  - tool: list_orders
    expect:
      data: {orders: []}

  - tool: create_order
    arguments: *two_teas
    questions:
      - message: "Total: 25.00 USD"
        answer: {confirm: true}
    expect:
      data:
        status: placed
        order: {total: "25.00", currency: USD}
    save: {order: order.id}

  - tool: cancel_order
    arguments:
      order_id: ${order}
    questions:
      - message: order ${order}
        answer: {confirm: true}
    expect:
      data: {status: cancelled}

  - tool: search_products
    arguments: {query: 龙井}
    expect:
      data:
        products: [{sku: TEA-001, stock: 100}]
