"""Prints docs/reference.md, from the commands' help and the public classes."""

import inspect
import re

import click

import cli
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
print("\n## Python\n\nImport each of these from `kbindex`. A path will do wherever a KB or a store is wanted.")
for name in kbindex.__all__:
    thing = getattr(kbindex, name)
    print(f"\n### {name}\n")
    lines = [f"`{name}{signature(thing)}`"] if inspect.isfunction(thing) or name == "Corpus" else []
    if fields := getattr(thing, "__struct_fields__", None):
        lines.append(f"Fields: {', '.join(f'`{field}`' for field in fields)}.")
    classes = [each for each in reversed(getattr(thing, "__mro__", ())) if each.__module__ != "builtins"]
    methods = [
        f"- `{member}{signature(getattr(thing, member))}` {summary(getattr(thing, member))}".rstrip()
        for each in classes
        for member in vars(each)
        if not member.startswith("_") and inspect.isroutine(getattr(thing, member)) and callable(getattr(thing, member))
    ]
    print("\n\n".join(filter(None, [*lines, summary(thing), "\n".join(methods)])))
