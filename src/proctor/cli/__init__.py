"""The command line: parse, call, print. Each command imports what it needs only when it runs."""


def main() -> None:
    from proctor.cli.app import app

    app(prog_name="proctor")
