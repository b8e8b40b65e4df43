"""What rowmill asks of information_schema. Each takes a table's `schema` and `name` as literals."""

from rowmill.stores.mysql.dialect import EXACT_COLLATIONS, IN_UTC

_OF_TABLE = "TABLE_SCHEMA = {schema} AND TABLE_NAME = {name}"

COLUMNS = f"""
SELECT COLUMN_NAME, COLUMN_TYPE, COLLATION_NAME, IS_NULLABLE = 'NO', COLUMN_DEFAULT, EXTRA, COLUMN_KEY = 'PRI',
    COLUMN_COMMENT
FROM information_schema.COLUMNS WHERE {_OF_TABLE} ORDER BY ORDINAL_POSITION
"""

JSON_CHECKS = """
SELECT CHECK_CLAUSE FROM information_schema.CHECK_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = {schema} AND TABLE_NAME = {name}
"""
"""In MariaDB a JSON column is text with a check."""

KEY_REQUIRED = ("sql_require_primary_key", "innodb_force_primary_key")
KEY_RULES = (
    f"SHOW VARIABLES WHERE Value = 'ON' AND Variable_name IN {(*KEY_REQUIRED, 'sql_generate_invisible_primary_key')}"
)

OWN_CHECKS = f"""
SELECT 1 FROM information_schema.TABLE_CONSTRAINTS
WHERE {_OF_TABLE} AND CONSTRAINT_TYPE = 'CHECK' AND LEFT(CONSTRAINT_NAME, 8) = '_rowmill'
"""

ENGINE = f"""
SELECT t.ENGINE, e.TRANSACTIONS = 'YES' AND e.SAVEPOINTS = 'YES'
FROM information_schema.TABLES AS t JOIN information_schema.ENGINES AS e ON e.ENGINE = t.ENGINE WHERE {_OF_TABLE}
"""

INDEXES = f"""
SELECT INDEX_NAME, COLUMN_NAME FROM information_schema.STATISTICS WHERE {_OF_TABLE} ORDER BY INDEX_NAME, SEQ_IN_INDEX
"""

FOREIGN_KEYS = """
SELECT TABLE_SCHEMA, TABLE_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, CONSTRAINT_NAME, COLUMN_NAME,
    REFERENCED_COLUMN_NAME
FROM information_schema.KEY_COLUMN_USAGE
WHERE REFERENCED_TABLE_NAME IS NOT NULL AND (TABLE_SCHEMA = {schema} AND TABLE_NAME = {name}
    OR REFERENCED_TABLE_SCHEMA = {schema} AND REFERENCED_TABLE_NAME = {name})
ORDER BY ORDINAL_POSITION
"""

DELETE_RULES = """
SELECT CONSTRAINT_NAME, DELETE_RULE FROM information_schema.REFERENTIAL_CONSTRAINTS
WHERE CONSTRAINT_SCHEMA = {schema} AND TABLE_NAME = {name}
"""

UNCOPIED = (
    "SELECT CONCAT('the trigger ', TRIGGER_NAME) FROM information_schema.TRIGGERS "
    "WHERE EVENT_OBJECT_SCHEMA = {schema} AND EVENT_OBJECT_TABLE = {name}",
    f"SELECT 'system versioning' FROM information_schema.TABLES WHERE {_OF_TABLE} AND TABLE_TYPE = 'SYSTEM VERSIONED'",
)
"""Besides foreign keys, what a copy of the table would lack."""

FIXTURES = (
    *UNCOPIED,
    # A table with other columns would break it.
    "SELECT CONCAT('the view ', TABLE_NAME, ' (which stays)') FROM information_schema.VIEWS "
    "WHERE TABLE_SCHEMA = {schema} AND INSTR(VIEW_DEFINITION, CONCAT('`', {schema}, '`.`', {name}, '`'))",
    "SELECT CASE CONSTRAINT_TYPE WHEN 'PRIMARY KEY' THEN 'the primary key' "
    "ELSE CONCAT('the ', LOWER(CONSTRAINT_TYPE), ' constraint ', CONSTRAINT_NAME) END "
    f"FROM information_schema.TABLE_CONSTRAINTS WHERE {_OF_TABLE}",
    f"SELECT CONCAT('the index ', INDEX_NAME) FROM information_schema.STATISTICS WHERE {_OF_TABLE} "
    "AND NON_UNIQUE AND LEFT(INDEX_NAME, 8) <> '_rowmill'",
    *(
        f"SELECT {said} FROM information_schema.{view} WHERE {_OF_TABLE} AND {condition}"
        for view, said, condition in (
            ("TABLES", "CONCAT('the engine ', ENGINE)", "ENGINE <> 'InnoDB'"),
            ("TABLES", "CONCAT('the options ', CREATE_OPTIONS)", "CREATE_OPTIONS <> ''"),
            ("TABLES", "'a comment'", "TABLE_COMMENT <> ''"),
            ("COLUMNS", "CONCAT('the comment on ', COLUMN_NAME)", f"COLUMN_COMMENT NOT IN ('', '{IN_UTC}')"),
            ("COLUMNS", "CONCAT('the collation of ', COLUMN_NAME)", f"COLLATION_NAME NOT IN {EXACT_COLLATIONS}"),
            ("COLUMNS", "CONCAT('ON UPDATE for ', COLUMN_NAME)", "EXTRA REGEXP '(?i)on update'"),
            ("COLUMNS", "CONCAT('INVISIBLE for ', COLUMN_NAME)", "EXTRA REGEXP '(?i)invisible'"),
            # A grant goes with the name, and not with the table.
            ("TABLE_PRIVILEGES", "CONCAT('the grant to ', GRANTEE, ' (which stays)')", "TRUE"),
            ("COLUMN_PRIVILEGES", "CONCAT('the grant to ', GRANTEE, ' (which stays)')", "TRUE"),
        )
    ),
)
