from dejafind.cli import process

process.restore_interrupt()  # before the imports, which take a while

from dejafind.cli.main import main  # noqa: E402

main()
