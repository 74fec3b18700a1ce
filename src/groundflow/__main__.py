from groundflow.cli.main import main

raise SystemExit(main())
