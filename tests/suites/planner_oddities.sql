-- Places where the way that SQLite compiles a query shows in its answer.
CREATE TABLE t(a INT, b TEXT, d REAL);
INSERT INTO t VALUES (100,'x',2.0),(3,'X',140737488355327),(100,'y',2.0),(3,'x',0.5);
CREATE TABLE names(label TEXT, code REAL UNIQUE);
INSERT INTO names VALUES ('2',2),('x',3);
CREATE TABLE pairs(a INT, p, q, r);
INSERT INTO pairs VALUES (3,2,1,'first'),(3,1,2,'second'),(100,1,1,'third');
CREATE TABLE generated(a, e REAL AS (a % 3));
INSERT INTO generated VALUES (4);
CREATE TABLE padded(p TEXT COLLATE RTRIM);
INSERT INTO padded VALUES ('x  '),('y');
CREATE VIEW opaque AS SELECT rowid, d FROM t;
-- queries
-- A flattened subquery's column is computed even with no rows.
SELECT count(*), x FROM (SELECT coalesce(a, 0) AS x FROM t WHERE a < 0); -- path: native
-- The sorter turns this real into an integer.
SELECT k, sum(v) FROM (SELECT a AS k, a AS v FROM t UNION ALL SELECT a, likely(e) FROM generated) GROUP BY 1; -- path: native
SELECT DISTINCT e FROM generated ORDER BY a; -- path: native
SELECT coalesce(e, a), count(*) FROM generated GROUP BY 1; -- path: native
-- An outer ORDER BY lets SQLite drop the inner one.
SELECT DISTINCT 1, a FROM (SELECT DISTINCT a FROM t ORDER BY a) ORDER BY 0 + 1; -- path: direct+native
SELECT b FROM (SELECT DISTINCT b, 1 AS one FROM t ORDER BY b) ORDER BY one; -- path: direct
SELECT v FROM (SELECT a AS v FROM t UNION ALL SELECT e FROM generated) GROUP BY v; -- path: native
SELECT iif(d IN ('a', 'b', 'c'), a, d), count(*) FROM t GROUP BY 1 ORDER BY 1 COLLATE NOCASE; -- path: native
-- HAVING is pushed into each arm.
SELECT v FROM (SELECT b AS v FROM t UNION ALL SELECT a FROM t) GROUP BY v HAVING v NOT BETWEEN 1 AND 2; -- path: native
-- Both columns are the second of their tables.
SELECT t.a, sum(code ORDER BY b) FROM t JOIN names ON label = b GROUP BY 1; -- path: native, 3.37.1 3.40.1 3.43.2: unsupported
-- The copy of a call with a subquery is the last max().
SELECT a, max(b IN (SELECT label FROM names)), max(rowid), b FROM t GROUP BY a ORDER BY 2; -- path: direct
-- A search converts a group's value in place.
SELECT count(*) IN (SELECT label FROM names), count(*) FROM t GROUP BY a; -- path: direct
SELECT a, avg(a) FROM t GROUP BY a ORDER BY avg(a) IN (SELECT label FROM names) LIMIT 1; -- path: direct
SELECT x IN (SELECT label FROM names), x FROM (SELECT 1*2 AS x FROM t LIMIT 1) GROUP BY 1; -- path: native
SELECT (SELECT label FROM names WHERE code = d), d + a, count(*) FROM t GROUP BY 1, 2; -- path: native, 3.37.1 3.40.1 3.43.2 3.46.1: direct
SELECT d IN (SELECT label FROM names), * FROM t GROUP BY a; -- path: native
SELECT (d IN (SELECT label FROM names)) + a, d FROM t GROUP BY 1; -- path: native
SELECT * FROM (SELECT (SELECT label FROM names WHERE code = d) AS x, d FROM t) GROUP BY x; -- path: native
SELECT DISTINCT (SELECT label FROM names WHERE code = d), d FROM t; -- path: native
-- The sorter drops the subtypes of a table's columns, and not those of a flattened subquery's.
SELECT type, json_group_array(value) FROM json_each('[1, [2], [2]]') GROUP BY 1; -- path: feed
SELECT type, max(json_quote(value)) FROM json_each('[1, [2], [2]]') GROUP BY 1; -- path: feed
SELECT json_quote(value), count(*) FROM json_each('[1, [2], [2]]') GROUP BY 1; -- path: feed
SELECT type, json_group_array(v) FROM (SELECT type, value AS v FROM json_each('[1, [2]]')) GROUP BY 1; -- path: native
SELECT a, json_group_array(j) FROM (SELECT a, json_array(b) AS j FROM t) GROUP BY a; -- path: feed
-- HAVING may reject the only group.
SELECT count(*) FROM t HAVING count(*) IS NULL LIMIT 1; -- path: direct, 3.37.1: unsupported
-- The parser drops what stands before AND 0 and IN ().
SELECT a, d, max(d) AND 0 FROM t GROUP BY a; -- path: native
SELECT a, b, min(d) IN () FROM t GROUP BY a; -- path: native
SELECT b, count(*) AND 0 FROM t; -- path: native
SELECT b || substr(b COLLATE NOCASE AND 0, 2), count(*) FROM t GROUP BY 1; -- path: native
-- An automatic index is ordered by the columns that the query uses.
SELECT b, group_concat(q) FROM t CROSS JOIN pairs USING(a) GROUP BY b UNION ALL SELECT b, group_concat(p) FROM t CROSS JOIN pairs USING(a) GROUP BY b; -- path: feed+feed
-- A window's subquery takes a constant key for the number of a column.
SELECT row_number() OVER (), a, count(*), 1, 1 FROM t GROUP BY 4, 4; -- path: native
-- The groups come in the order of a DISTINCT subquery.
SELECT x, count(*) FROM (SELECT DISTINCT a + a AS x FROM t ORDER BY a + a DESC) GROUP BY x; -- path: native, 3.37.1 3.40.1 3.43.2 3.46.1: direct+feed
-- An outer search is copied into HAVING. A flattened CAST is computed anew for each use.
SELECT n FROM (SELECT a, avg(d), count(*) AS n FROM t GROUP BY 1) WHERE n IN (SELECT label FROM names); -- path: native
SELECT x, count(*) FROM (SELECT CAST(a AS REAL) AS x FROM t) GROUP BY 1 ORDER BY x IN (SELECT label FROM names) LIMIT 1; -- path: native
-- A CAST has an affinity and no collation, so the other side's applies.
SELECT CAST(upper(b) AS TEXT) AS k FROM t, (SELECT 'x' COLLATE NOCASE AS x LIMIT 1) GROUP BY 1 HAVING k = x; -- path: feed
-- A compound that is stored takes the affinities of its first arm.
SELECT DISTINCT s.x FROM names JOIN (SELECT b AS x FROM t UNION ALL SELECT a - 1 FROM t) AS s ON s.x = label; -- path: feed, 3.40.1: native
-- A Bloom filter tells text apart by its length, even under RTRIM.
SELECT a, count(*) FROM t JOIN padded ON p = b GROUP BY a; -- path: feed
-- A compound is stored only while it has two readers.
WITH w(x) AS (SELECT b FROM t UNION ALL SELECT a FROM t) SELECT x FROM w GROUP BY x UNION ALL SELECT x FROM w; -- path: native, 3.37.1: feed
-- IN gives a compound's value the affinity of its first arm.
SELECT iif(x IN (1, 3, 5), x, y), count(*) FROM (SELECT b AS x, a AS y FROM t UNION ALL SELECT a, a FROM t) GROUP BY 1; -- path: native
SELECT d, count(*) FROM opaque GROUP BY d HAVING d IN (0 + 1, 2, 2) ORDER BY count(*); -- path: native
-- WHERE is pushed into the arms only if the CTE has one reader.
WITH w(x) AS NOT MATERIALIZED (SELECT b FROM t UNION ALL SELECT a || '' FROM t) SELECT x FROM w WHERE x BETWEEN 0 AND 2 GROUP BY x UNION ALL SELECT count(*) FROM w; -- path: native
-- The size of a DISTINCT subquery decides the order of the join around it.
WITH w AS (SELECT DISTINCT 1 AS one, t.a FROM t JOIN pairs USING(a)) SELECT group_concat(r), q FROM w JOIN pairs USING(a) GROUP BY one; -- path: feed+direct
-- The operators in a compound's arms decide the affinity of its column.
SELECT r FROM (SELECT a + a AS r, sum(a) FROM t GROUP BY 1 UNION SELECT d, max(a) FROM t GROUP BY 1) GROUP BY r; -- path: direct+direct+native, 3.37.1 3.40.1 3.43.2 3.46.1: direct+direct+feed
