"""`python -m shelfscope`."""

from shelfscope.cli.main import main

raise SystemExit(main())
