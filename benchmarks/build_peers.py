"""Other ways to get a KB's fields out of a dump. They only extract: neither sorts nor indexes."""

LANGUAGES = ("en", "mul")
LITERALS = ("P1448", "P1813", "P1449", "P742", "P1549", "P2002", "P569", "P570", "P214", "P227", "P244")


def qwikidata_loop(path):
    """As qwikidata's documentation does it, through WikidataItem."""
    from qwikidata.entity import WikidataItem
    from qwikidata.json_dump import WikidataJsonDump

    for entity in WikidataJsonDump(path):
        if entity["type"] != "item":
            continue
        item = WikidataItem(entity)
        classes = [c.mainsnak.datavalue.value["id"] for c in item.get_claim_group("P31") if c.mainsnak.datavalue]
        if "Q13442814" in classes:
            continue
        row = [item.entity_id, item.get_enwiki_title(), len(item.get_sitelinks(""))]
        row += [(item.get_label(lang), item.get_description(lang), item.get_aliases(lang)) for lang in LANGUAGES]
        for name, statements in (entity["claims"] or {}).items():
            if name in LITERALS or statements[0]["mainsnak"].get("datatype") == "wikibase-item":
                claims = item.get_claim_group(name)
                row += [c.mainsnak.datavalue.value for c in claims if c.rank != "deprecated" and c.mainsnak.datavalue]


def qwikidata_dicts(path):
    """The fastest that qwikidata allows: its dump iterator, and plain dictionary access."""
    from qwikidata.json_dump import WikidataJsonDump

    for entity in WikidataJsonDump(path):
        if entity["type"] != "item":
            continue
        claims, sitelinks = entity["claims"] or {}, entity["sitelinks"] or {}
        if any(
            s["mainsnak"].get("datavalue", {}).get("value", {}).get("id") == "Q13442814" for s in claims.get("P31", [])
        ):
            continue
        row = [entity["id"], sitelinks.get("enwiki"), len(sitelinks)]
        row += [
            (entity[terms] or {}).get(lang) for terms in ("labels", "descriptions", "aliases") for lang in LANGUAGES
        ]
        for name, statements in claims.items():
            for statement in statements:
                value = statement["mainsnak"].get("datavalue")
                if (
                    value
                    and statement["rank"] != "deprecated"
                    and (name in LITERALS or value["type"] == "wikibase-entityid")
                ):
                    row.append(value["value"])


def duckdb_read_json(path, database):
    import duckdb

    term = "STRUCT(value VARCHAR)"
    columns = {
        "id": "VARCHAR",
        "labels": f"STRUCT(en {term}, mul {term})",
        "descriptions": f"STRUCT(en {term})",
        "aliases": f"STRUCT(en {term}[], mul {term}[])",
        "sitelinks": "MAP(VARCHAR, STRUCT(title VARCHAR))",
        "claims": "MAP(VARCHAR, STRUCT(rank VARCHAR, mainsnak STRUCT(datavalue STRUCT(type VARCHAR, value JSON)))[])",
    }
    duckdb.connect(database).execute(f"""
        SET enable_progress_bar = false;
        CREATE TABLE items AS
        SELECT id, labels, descriptions, aliases, sitelinks['enwiki'].title AS title,
            cardinality(sitelinks) AS sitelinks,
            flatten([
                [(p.key, s.mainsnak.datavalue.value) FOR s IN p.value
                 IF s.rank != 'deprecated'
                     AND (s.mainsnak.datavalue.type = 'wikibase-entityid' OR p.key IN {list(LITERALS)})]
                FOR p IN map_entries(claims)
            ])::STRUCT(property VARCHAR, value JSON)[] AS statements
        FROM read_json('{path}', format = 'array', columns = {columns})
    """)
