"""Prints docs/reference.md, from the commands' help and the public classes."""

import inspect
import re

import click

import cli
import embedstore
import entitylink
import kbindex


def signature(function) -> str:
    parameters = [
        p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values() if p.name != "self"
    ]
    return re.sub(r"<[^>]*>", "…", str(inspect.Signature(parameters)))


def summary(thing) -> str:
    return " ".join((thing.__doc__ or "").split())


print("# Reference\n\nMade by `python docs/make_reference.py > docs/reference.md`.\n\n## Commands")
for name in cli.COMMANDS:
    command = cli.main.get_command(click.Context(cli.main), name)
    context = click.Context(command, info_name=f"kbindex {name}", terminal_width=110)
    print(f"\n### {name}\n\n```text\n{command.get_help(context)}\n```")
print("\n## Python")
for package in (kbindex, embedstore, entitylink):
    for name in package.__all__:
        thing = getattr(package, name)
        print(f"\n### {package.__name__}.{name}\n")
        lines = [f"`{name}{signature(thing)}`"] if inspect.isfunction(thing) or name == "Corpus" else []
        if fields := getattr(thing, "__struct_fields__", None):
            lines.append(f"Fields: {', '.join(f'`{field}`' for field in fields)}.")
        methods = [
            f"- `{member}{signature(getattr(thing, member))}` {summary(getattr(thing, member))}".rstrip()
            for member in (vars(thing) if inspect.isclass(thing) else ())
            if not member.startswith("_")
            and inspect.isroutine(getattr(thing, member))
            and callable(getattr(thing, member))
        ]
        print("\n\n".join(filter(None, [*lines, summary(thing), "\n".join(methods)])))
