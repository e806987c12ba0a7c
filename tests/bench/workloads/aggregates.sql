-- Each aggregate, over 1,000 groups.
-- rows: 2000000
CREATE TABLE t(k INTEGER, i INTEGER, r REAL, s TEXT, digits TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $rows)
INSERT INTO t SELECT
  abs(random() % 1000), abs(random() % 500), random() / 1e15, 'name-' || abs(random() % 500),
  abs(random() % 500)
FROM n;
-- queries
-- count
SELECT k, count(*) FROM t GROUP BY k;
-- sum-integer
SELECT k, sum(i) FROM t GROUP BY k;
-- sum-real
SELECT k, sum(r) FROM t GROUP BY k;
-- sum-text
SELECT k, sum(digits) FROM t GROUP BY k;
-- avg-total
SELECT k, avg(r), total(i) FROM t GROUP BY k;
-- min-max
SELECT k, min(r), max(i) FROM t GROUP BY k;
-- min-max-text
SELECT k, min(s), max(s) FROM t GROUP BY k;
-- bare-column
SELECT k, max(r), s FROM t GROUP BY k;
-- filter
SELECT k, sum(r) FILTER (WHERE i < 100) FROM t GROUP BY k;
-- count-distinct
SELECT k, count(DISTINCT i) FROM t GROUP BY k;
-- count-distinct-text
SELECT k, count(DISTINCT s) FROM t GROUP BY k;
-- sum-distinct
SELECT k, sum(DISTINCT i) FROM t GROUP BY k;
-- group-concat
SELECT k, group_concat(s) FROM t GROUP BY k;
-- group-concat-real
SELECT k, group_concat(r) FROM t GROUP BY k;
-- group-concat-ordered
SELECT k, group_concat(s ORDER BY r) FROM t GROUP BY k;
-- json-array
SELECT k, json_group_array(i) FROM t GROUP BY k;
-- json-object
SELECT k, json_group_object(s, i) FROM t GROUP BY k;
-- window
SELECT k, rank() OVER (ORDER BY sum(r)) FROM t GROUP BY k;
-- percentile
SELECT k, percentile(r, 90) FROM t GROUP BY k;
-- variance
SELECT k, variance(r) FROM t GROUP BY k;
-- mode
SELECT k, mode(i) FROM t GROUP BY k;
