from graphport_mo.cli import main

main()
