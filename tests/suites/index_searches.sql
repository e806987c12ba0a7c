-- Searches whose rows, or whose order, are not quite those of a scan with the same filter.
CREATE TABLE t(d INT, c INT, v); CREATE INDEX t_dc ON t(d, c);
INSERT INTO t VALUES (1,1,'a'),(1,1,'b'),(2,1,'c'),(2,2,'d');
CREATE TABLE turned(d INT, c INT, v); CREATE INDEX turned_dc ON turned(d, c DESC);
INSERT INTO turned SELECT * FROM t;
CREATE TABLE p(id INTEGER PRIMARY KEY, x COLLATE NOCASE); CREATE INDEX p_x ON p(x);
INSERT INTO p VALUES (1,9e999),(2,'inn'),(3,'ink');
CREATE TABLE u(x INT, id INTEGER PRIMARY KEY); CREATE INDEX u_x ON u(x DESC);
INSERT INTO u VALUES (1, 7),(NULL, 8);
-- queries
-- The innermost loop runs backward, and SQLite still sorts.
SELECT c, group_concat(v) FROM t WHERE d IN (1, 2) GROUP BY c ORDER BY c DESC; -- path: native
SELECT c, v, count(*) FROM turned WHERE d IN (1, 2) GROUP BY c; -- path: native
SELECT c, group_concat(v) FROM p CROSS JOIN t ON d = p.id GROUP BY c ORDER BY c DESC; -- path: native
SELECT c, count(*) FROM t WHERE d IN (1, 2) GROUP BY c ORDER BY c DESC; -- path: direct
-- SQLite looks for a NULL only at the start of an index.
SELECT v, count(*) FROM t WHERE c + 5 NOT IN (SELECT x FROM u) GROUP BY v; -- path: feed
-- The range of a pattern leaves out a number whose text matches it.
SELECT v, count(*) FROM p JOIN t ON d = p.id WHERE x LIKE 'in%' GROUP BY v; -- path: feed
-- Both columns are rowids.
SELECT u.x, group_concat(p.id ORDER BY u.id) FROM u JOIN p ON p.id = u.x GROUP BY u.x; -- path: native, 3.37.1 3.40.1 3.43.2: unsupported
-- SQLite leaves out the join.
SELECT DISTINCT c FROM t LEFT JOIN u ON u.id = d + 6; -- path: direct, 3.37.1: direct/native
