"""Checking a KB, and making again whatever of it can be made again."""

from copy import deepcopy
from pathlib import Path

from kbindex.building.damage import Damage, find_damage
from kbindex.building.filling import carry_over, derive, fill, has_linking
from kbindex.building.sources import Sources
from kbindex.core.progress import notice
from kbindex.core.publish import discard, sole_writer
from kbindex.core.tasks import core_count
from kbindex.dumps.spooling import Resources
from kbindex.storage.copies import table_file
from kbindex.storage.database import connect
from kbindex.storage.generations import Generation, next_generation
from kbindex.storage.index_writer import write_index
from kbindex.storage.manifest import FORMAT, MAIN


def verify(root: Path, repair: bool, memory: int) -> None:
    damage = find_damage(Generation.current(root), memory)
    if damage and repair and damage[0].is_repairable:
        with sole_writer(root, "kb"):
            old = Generation.current(root)
            mend(old, find_damage(old, memory), Resources(core_count(), memory), has_linking(old))
        damage = find_damage(Generation.current(root), memory)
    if damage:
        raise damage[0].error()


def mend(old: Generation, damage: list[Damage], resources: Resources, linking: bool) -> None:
    """Publish a sound copy of a generation, with all that is derived from it. The caller holds the writer's lock."""
    for each in damage:
        if not each.is_repairable:
            raise each.error()
        notice(f"Making {each.path} again.")
        if each.path.parent != old.folder:  # derived
            discard(each.path)
    names = {each.path.name for each in damage if each.path.parent == old.folder}
    if names and old.manifest.format < FORMAT:
        from kbindex.building.upgrade import upgrade

        upgrade(old, resources.memory)
    elif names:
        with next_generation(old.root, deepcopy(old.manifest), copy_of=old) as new:
            tables = [each for each in new.manifest.sources if each.kind == "table" and table_file(each) in names]
            carry_over(old, new, keeps_main=old.manifest.has_dump, without=names)
            if old.manifest.has_dump and old.index(MAIN).name in names:
                with connect(new.folder, resources.memory) as connection:
                    write_index(connection, new, MAIN)
            fill(new, Sources([], tables), resources, allow_partial=False, linking=linking)
    with connect(old.root, resources.memory, resources.workers) as connection:
        derive(connection, Generation.current(old.root), linking)
