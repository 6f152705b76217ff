from dejafind.cli.main import main

main()
