-- One line for each object of the schema onegate. The date in a partition's name is masked, and so
-- are the names of its indexes and constraints, which Postgres generates.
WITH relation AS (
    SELECT oid AS id, relname, relkind, relispartition, relpersistence, reloptions, relacl
    FROM pg_class WHERE relnamespace = 'onegate'::regnamespace
), description (line) AS (
    SELECT concat_ws(' ', 'relation', relname, relkind, relpersistence, reloptions, relacl, pg_get_viewdef(id))
    FROM relation WHERE relkind <> 'i'
    UNION ALL
    SELECT concat_ws(' ', 'column', relname, attnum, attname, format_type(atttypid, atttypmod), attcollation::regcollation,
                     attnotnull, attstorage, attidentity, attgenerated, pg_get_expr(adbin, adrelid))
    FROM relation JOIN pg_attribute ON attrelid = id LEFT JOIN pg_attrdef ON (adrelid, adnum) = (id, attnum)
    WHERE relkind NOT IN ('i', 'I') AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT concat_ws(' ', indisvalid, regexp_replace(pg_get_indexdef(id), 'INDEX job_history_\d{8}\w*', 'INDEX'))
    FROM relation JOIN pg_index ON indexrelid = id
    UNION ALL
    SELECT concat_ws(' ', 'constraint', relname, CASE WHEN NOT relispartition THEN conname END, pg_get_constraintdef(c.oid))
    FROM relation JOIN pg_constraint c ON conrelid = id
    UNION ALL
    SELECT pg_get_triggerdef(t.oid) FROM relation JOIN pg_trigger t ON tgrelid = id WHERE NOT tgisinternal
    UNION ALL
    SELECT concat_ws(' ', 'enum', enumtypid::regtype, array_agg(enumlabel ORDER BY enumsortorder)) FROM pg_enum GROUP BY enumtypid
    UNION ALL
    SELECT concat_ws(' ', pg_get_functiondef(oid), 'public:', has_function_privilege('public', oid, 'EXECUTE'))
    FROM pg_proc WHERE pronamespace = 'onegate'::regnamespace
    UNION ALL
    SELECT concat_ws(' ', 'schema', nspacl) FROM pg_namespace WHERE nspname = 'onegate'
)
SELECT regexp_replace(line, 'job_history_\d{8}', 'job_history_DAY', 'g') FROM description
