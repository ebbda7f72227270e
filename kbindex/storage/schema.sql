-- Written by `python -m kbindex.storage.migrate`.

CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL, 
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);

-- Running upgrade  -> 0001

CREATE TABLE entities (
    number INTEGER, 
    id VARCHAR, 
    kind VARCHAR, 
    label VARCHAR, 
    description VARCHAR, 
    description_lang VARCHAR, 
    wikipedia VARCHAR, 
    sitelinks INTEGER, 
    popularity DOUBLE PRECISION, 
    source VARCHAR, 
    priority INTEGER, 
    same_as VARCHAR, 
    born INTEGER, 
    died INTEGER, 
    classes VARCHAR[], 
    parents VARCHAR[], 
    claim_properties BIGINT[], 
    claim_items BIGINT[], 
    links VARCHAR[], 
    facts VARCHAR, 
    translations VARCHAR
);

CREATE TABLE names (
    key VARCHAR, 
    name VARCHAR, 
    lang VARCHAR, 
    source VARCHAR, 
    plain VARCHAR, 
    entity INTEGER
);

CREATE TABLE shadowed (
    number INTEGER
);

INSERT INTO alembic_version (version_num) VALUES ('0001') RETURNING alembic_version.version_num;

-- Running upgrade 0001 -> 0002

UPDATE names SET key = nfc_normalize(regexp_replace(replace(key, chr(305), 'i'), 'i' || chr(775) || '+', 'i', 'g')), plain = nullif(plain, nfc_normalize(regexp_replace(replace(key, chr(305), 'i'), 'i' || chr(775) || '+', 'i', 'g'))) WHERE contains(key, chr(305)) OR contains(key, 'i' || chr(775));

CREATE OR REPLACE TABLE names AS FROM names ORDER BY key;

UPDATE alembic_version SET version_num='0002' WHERE alembic_version.version_num = '0001';

