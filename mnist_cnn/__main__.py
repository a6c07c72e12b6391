"""`python -m mnist_cnn`."""

from harness import cli


@cli.wrap_entry_point
def main(argv: cli.Arguments) -> None:
    from mnist_cnn.cli import run_command  # imported here, so Ctrl-C during it prints no traceback

    run_command(argv)


if __name__ == "__main__":
    main()
