"""Which of Wikidata's items are markers or internal pages."""

from kbindex.records import Kind

KIND_OF_CLASS: dict[str, Kind] = {
    **dict.fromkeys(["Q4167836", "Q11266439", "Q13406463", "Q4663903", "Q15184295", "Q17442446"], "internal"),
    **dict.fromkeys(["Q16695773", "Q19887878", "Q59542487", "Q15647814", "Q14204246", "Q17633526"], "internal"),
    **dict.fromkeys(["Q101352", "Q202444", "Q12308941", "Q11879590", "Q3409032"], "name"),
    **dict.fromkeys(["Q4167410", "Q22808320", "Q66480449", "Q61996773", "Q15407973"], "disambiguation"),
}
# Bots give these pages fixed descriptions, which tell them apart where an extract has dropped the classes.
KIND_OF_DESCRIPTION: dict[str, Kind] = {
    **dict.fromkeys(["Wikimedia disambiguation page", "Wikipedia disambiguation page"], "disambiguation"),
    **dict.fromkeys(["family name", "given name", "male given name", "female given name", "unisex given name"], "name"),
    **dict.fromkeys(["Wikimedia list article", "Wikipedia list article", "Wikimedia category"], "internal"),
    **dict.fromkeys(["Wikimedia template", "Wikimedia portal", "Wikimedia module", "Wikinews article"], "internal"),
}
