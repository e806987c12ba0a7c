-- Medians, percentiles, standard deviations and correlation. After `make`: sqlite3 < sql/statistics.sql
.open --new build/statistics.db
.load ./build/hashagg
.mode box

CREATE TABLE requests(route TEXT, status INTEGER, bytes INTEGER, ms REAL);
INSERT INTO requests
SELECT CASE value % 3 WHEN 0 THEN '/' WHEN 1 THEN '/search' ELSE '/cart' END,
       iif(value % 50, 200, 500), value % 1000,
       5 + value % 3 * (value % 1000) / 20.0 + value * 7919 % 101 / 10.0
FROM generate_series(1, 100000);

.print Latency by route:
CREATE VIRTUAL TABLE temp.latency USING hashagg(
  SELECT route, round(median(ms), 1) AS p50,
         round(percentile(ms, 99) FILTER (WHERE status = 200), 1) AS p99_of_successes,
         round(stddev(ms), 1) AS stddev_ms, round(corr(ms, bytes), 2) AS corr_with_size,
         mode(status) AS modal_status
  FROM requests GROUP BY route);
SELECT * FROM latency;

.print They are ordinary aggregates too, and the native GROUP BY gives the same bits:
SELECT iif(same, 'identical', 'DIFFERENT: ' || difference) AS answers, "rows", path
FROM hashagg_verify(
  'SELECT route, status, median(ms), var_samp(ms), covar_pop(ms, bytes) FROM requests GROUP BY 1, 2');
