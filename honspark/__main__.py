from honspark.interfaces.cli.main import main

main()
