-- The H2O.ai db-benchmark grouping task: 10 million rows, K = 100, random order, no index.
-- rows: 10000000
CREATE TABLE x(id1 TEXT, id2 TEXT, id3 TEXT, id4 INTEGER, id5 INTEGER, id6 INTEGER, v1 INTEGER, v2 INTEGER, v3 REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $rows)
INSERT INTO x SELECT
  printf('id%03d', 1 + abs(random() % 100)), printf('id%03d', 1 + abs(random() % 100)),
  printf('id%010d', 1 + abs(random() % 100000)),
  1 + abs(random() % 100), 1 + abs(random() % 100), 1 + abs(random() % 100000),
  1 + abs(random() % 5), 1 + abs(random() % 15), abs(random() % 100000000) / 1e6
FROM n;
-- queries
-- q1 >= 40x
SELECT id1, sum(v1) AS v1 FROM x GROUP BY id1;
-- q2 >= 45x
SELECT id1, id2, sum(v1) AS v1 FROM x GROUP BY id1, id2;
-- q3 >= 30x
SELECT id3, sum(v1) AS v1, avg(v3) AS v3 FROM x GROUP BY id3;
-- q4 >= 35x
SELECT id4, avg(v1) AS v1, avg(v2) AS v2, avg(v3) AS v3 FROM x GROUP BY id4;
-- q5 >= 30x
SELECT id6, sum(v1) AS v1, sum(v2) AS v2, sum(v3) AS v3 FROM x GROUP BY id6;
-- q7 >= 30x
SELECT id3, max(v1) - min(v2) AS range_v1_v2 FROM x GROUP BY id3;
-- q10 >= 5x
SELECT id1, id2, id3, id4, id5, id6, sum(v3) AS v3, count(*) AS n FROM x GROUP BY id1, id2, id3, id4, id5, id6;
