from bcmr.cli.main import main

main()
