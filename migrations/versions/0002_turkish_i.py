"""Names' keys fold the Turkish dotted and dotless i, as letter case."""

from alembic import op

revision = "0002"
down_revision = "0001"

_FOLDED = "nfc_normalize(regexp_replace(replace(key, chr(305), 'i'), 'i' || chr(775) || '+', 'i', 'g'))"


def upgrade() -> None:
    op.execute(
        f"UPDATE names SET key = {_FOLDED}, plain = nullif(plain, {_FOLDED}) "
        "WHERE contains(key, chr(305)) OR contains(key, 'i' || chr(775))"
    )
    op.execute("CREATE OR REPLACE TABLE names AS FROM names ORDER BY key")  # prefix search needs the order
