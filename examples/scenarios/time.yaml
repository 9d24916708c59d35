name: The time in Shanghai
target: ${python} -m mcp_server_time --local-timezone=Asia/Shanghai
transports: [stdio, sse, streamable-http]
profiles: [cline, 2026-07-28]
steps:
  - tool: get_current_time
    expect:
      data:
        timezone: Asia/Shanghai
        datetime: {$matches: '\+08:00$'}
        is_dst: false

  - tool: convert_time
    arguments: {source_timezone: Asia/Shanghai, time: 15:30, target_timezone: Asia/Kathmandu}
    expect:
      data:
        target: {datetime: {$contains: T13:15}}
        time_difference: -2.25h

  - tool: get_current_time
    arguments: {timezone: Asia/Shanghia}
    expect: {error: true, text: Asia/Shanghai}
