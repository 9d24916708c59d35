from client_harness.cli import main

main()
