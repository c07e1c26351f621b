from ascend_lang.cli.main import main

raise SystemExit(main())
