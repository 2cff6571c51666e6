from brainrl.cli import main

main()
