from askback.cli import main

raise SystemExit(main())
