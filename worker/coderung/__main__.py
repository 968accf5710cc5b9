"""`python -m coderung` is the command `coderung`."""

from coderung.cli import main

if __name__ == "__main__":
    main(prog_name="coderung")
