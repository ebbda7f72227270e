"""The DuckDB tables. There are no keys or indexes, which DuckDB would hold in memory."""

from sqlalchemy import ARRAY, BigInteger, Column, Double, Integer, MetaData, String, Table

metadata = MetaData()

entities = Table(
    "entities",
    metadata,
    Column("number", Integer),
    Column("id", String),
    Column("kind", String),
    Column("label", String),
    Column("description", String),
    Column("description_lang", String),
    Column("wikipedia", String),
    Column("sitelinks", Integer),
    Column("popularity", Double),
    Column("source", String),
    Column("priority", Integer),
    Column("same_as", String),
    Column("born", Integer),
    Column("died", Integer),
    Column("classes", ARRAY(String)),
    Column("parents", ARRAY(String)),
    Column("claim_properties", ARRAY(BigInteger)),
    Column("claim_items", ARRAY(BigInteger)),
    Column("links", ARRAY(String)),
    Column("facts", String),
    Column("translations", String),
)

names = Table(
    "names",
    metadata,
    Column("key", String),
    Column("name", String),
    Column("lang", String),
    Column("source", String),
    Column("plain", String),
    Column("entity", Integer),
)

shadowed = Table("shadowed", metadata, Column("number", Integer))
