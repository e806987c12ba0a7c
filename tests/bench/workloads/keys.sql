-- Each type of key, and few, many, skewed and already sorted keys.
-- rows: 2000000
CREATE TABLE t(
  few INTEGER, many INTEGER, sparse INTEGER, skewed INTEGER, sorted INTEGER, unique_key INTEGER,
  real_key REAL, short TEXT, medium TEXT, folded TEXT COLLATE NOCASE, padded TEXT COLLATE RTRIM,
  bytes BLOB, mixed, v INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $rows)
INSERT INTO t SELECT
  abs(random() % 4), abs(random() % 500000), abs(random() % 1000) * 982451653001,
  abs(random() % (1 << abs(random() % 20))), i / 20, random(),
  abs(random() % 1000) / 8.0, 'k' || abs(random() % 1000), printf('customer-%011d', abs(random() % 1000)),
  iif(random() % 2, 'Key', 'kEY') || abs(random() % 1000), abs(random() % 1000) || iif(random() % 2, '', '  '),
  CAST(printf('%016d', abs(random() % 1000)) AS BLOB),
  CASE abs(random() % 4) WHEN 0 THEN i % 300 WHEN 1 THEN i % 300 / 2.0 WHEN 2 THEN 'k' || (i % 300) END,
  abs(random() % 100)
FROM n;
-- queries
-- few
SELECT few, sum(v) FROM t GROUP BY few;
-- many
SELECT many, sum(v) FROM t GROUP BY many;
-- sparse
SELECT sparse, sum(v) FROM t GROUP BY sparse;
-- skewed
SELECT skewed, sum(v) FROM t GROUP BY skewed;
-- sorted
SELECT sorted, sum(v) FROM t GROUP BY sorted;
-- unique
SELECT unique_key, sum(v) FROM t GROUP BY unique_key;
-- real
SELECT real_key, sum(v) FROM t GROUP BY real_key;
-- short-text
SELECT short, sum(v) FROM t GROUP BY short;
-- medium-text
SELECT medium, sum(v) FROM t GROUP BY medium;
-- nocase
SELECT folded, sum(v) FROM t GROUP BY folded;
-- rtrim
SELECT padded, sum(v) FROM t GROUP BY padded;
-- blob
SELECT bytes, sum(v) FROM t GROUP BY bytes;
-- mixed-types
SELECT mixed, sum(v) FROM t GROUP BY mixed;
-- three-columns
SELECT few, short, v, count(*) FROM t GROUP BY few, short, v;
-- expression
SELECT many % 97, sum(v) FROM t GROUP BY 1;
-- top-ten
SELECT many, sum(v) AS total FROM t GROUP BY many ORDER BY total DESC LIMIT 10;
