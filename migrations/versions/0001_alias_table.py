"""Entities, their names, and the entities that a later layer replaces."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _columns(kind: sa.types.TypeEngine[Any], names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names.split()]


def upgrade() -> None:
    text, integer = sa.String(), sa.Integer()
    op.create_table(
        "entities",
        *_columns(integer, "number"),
        *_columns(text, "id kind label description description_lang wikipedia"),
        *_columns(integer, "sitelinks"),
        *_columns(sa.Double(), "popularity"),
        *_columns(text, "source"),
        *_columns(integer, "priority"),
        *_columns(text, "same_as"),
        *_columns(integer, "born died"),
        *_columns(sa.ARRAY(text), "classes parents"),
        *_columns(sa.ARRAY(sa.BigInteger()), "claim_properties claim_items"),
        *_columns(sa.ARRAY(text), "links"),
        *_columns(text, "facts translations"),
    )
    op.create_table("names", *_columns(text, "key name lang source plain"), *_columns(integer, "entity"))
    op.create_table("shadowed", *_columns(integer, "number"))
