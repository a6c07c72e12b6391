"""`python -m dcgan`."""

from harness import cli


@cli.wrap_entry_point
def main(argv: cli.Arguments) -> None:
    from dcgan import commands  # here, so that Ctrl-C ends its slow imports quietly

    commands.run(argv)


if __name__ == "__main__":
    main()
