# npm install @modelcontextprotocol/server-everything
# export EVERYTHING=$PWD/node_modules/@modelcontextprotocol/server-everything/dist/index.js
# Over HTTP that server listens on every interface. To avoid that, run with --transport stdio.
name: The reference server from npm
target: node ${env:EVERYTHING} stdio
start:
  sse:
    command: node ${env:EVERYTHING} sse
  streamable-http:
    command: node ${env:EVERYTHING} streamableHttp
env:
  PORT: ${port}
profiles: [vscode]
steps:
  - tool: echo
    arguments: {message: 你好}
    expect: {text: "Echo: 你好"}

  - tool: trigger-elicitation-request
    questions:
      - field: name
        answer: {name: Ada Lovelace, check: true}
    expect:
      # 42 is the form's default, which the harness fills in as a host would.
      text: {$matches: '(?s)Name: Ada Lovelace.*Favorite Integer: 42'}

  - tool: trigger-elicitation-request
    questions:
      - answer: decline
    expect: {text: declined}
