-- The eight query shapes that DataFusion timed when it made its keys NULL-aware, on 4 million rows with 5% NULLs.
-- rows: 4000000
CREATE TABLE t(label TEXT, narrow INTEGER, wide INTEGER, score REAL, amount REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $rows)
INSERT INTO t SELECT
  CASE WHEN random() % 20 THEN 'label' || abs(random() % 4) END,
  CASE WHEN random() % 20 THEN abs(random() % 10) END,
  CASE WHEN random() % 20 THEN random() END,
  abs(random() % 4000) / 100.0,
  CASE WHEN random() % 20 THEN random() / 1e12 END
FROM n;
-- queries
-- by-text >= 25x
SELECT label, min(amount), avg(amount), count(amount) FROM t GROUP BY label;
-- by-integer >= 25x
SELECT narrow, min(amount), avg(amount), count(amount) FROM t GROUP BY narrow;
-- by-text-filtered >= 12x
SELECT label, min(amount), avg(amount), count(amount) FROM t WHERE score > 10 AND score < 20 GROUP BY label;
-- by-integer-filtered >= 12x
SELECT narrow, min(amount), avg(amount), count(amount) FROM t WHERE score > 10 AND score < 20 GROUP BY narrow;
-- no-keys >= 8x
SELECT min(amount), avg(amount), count(amount) FROM t;
-- no-keys-min-max >= 8x
SELECT min(amount), max(amount) FROM t;
-- distinct-narrow >= 8x
SELECT count(DISTINCT narrow) FROM t;
-- distinct-wide >= 25x
SELECT count(DISTINCT wide) FROM t;
