WHERE decision = 'deny' AND ts > now() - INTERVAL '1 hour'
SELECT path , count(*) WHERE glob( path , '**/.env*' ) GROUP BY path ORDER BY 2 DESC LIMIT 3
SELECT kind , path FROM changes WHERE size_after BETWEEN 1 AND 9 AND path LIKE '%.rs'
SELECT c.argv[1] , p.program FROM processes c LEFT JOIN processes p ON p.seq = c.parent_seq
WITH d AS ( SELECT * WHERE op IN ( 'read' , 'exec' ) ) SELECT path FROM d UNION ALL SELECT rule
SELECT row_number() OVER ( PARTITION BY pid ORDER BY ts ) , argv LIKE 'git%' FROM events
SELECT now() AT TIME ZONE 'Europe/Berlin' , '2026-01-31' :: date , 1.5 , NULL :: int[][]
SELECT [ [ 1 ] , [ 2 ] ] , named_struct( 'a' , 1 ) , CASE WHEN 1 > 2 THEN 'a' ELSE repeat( 'b' , 3 ) END
SELECT state , unnest( layers ) FROM sessions WHERE EXISTS ( SELECT 1 FROM range( 3 ) )
EXPLAIN SELECT op , decision , count(*) GROUP BY CUBE ( op , decision )
DESCRIBE changes
