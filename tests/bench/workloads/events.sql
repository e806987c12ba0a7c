-- An application's request log: 5 million rows, skewed keys, NULLs, an index, and a live WAL.
-- rows: 5000000
-- writer: UPDATE events SET bytes = bytes + 1 WHERE id % 2500 = 0;
PRAGMA journal_mode = WAL;
CREATE TABLE users(id INTEGER PRIMARY KEY, plan TEXT, region TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000)
INSERT INTO users SELECT i, CASE abs(random() % 10) WHEN 0 THEN 'team' WHEN 1 THEN 'pro' ELSE 'free' END, 'region-' || abs(random() % 20) FROM n;
CREATE TABLE events(
  id INTEGER PRIMARY KEY, ts INTEGER, created_at TEXT, user_id INTEGER, device INTEGER,
  country TEXT, method TEXT COLLATE NOCASE, url TEXT, status INTEGER, ms REAL, bytes INTEGER,
  request_id TEXT, props TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $rows)
INSERT INTO events SELECT
  i, 1700000000 + i * 6, datetime(1700000000 + i * 6, 'unixepoch'),
  1 + abs(random() % (1 + abs(random() % 200000))), abs(random() % 5000),
  CASE WHEN random() % 25 THEN char(65 + abs(random() % 14), 65 + abs(random() % 14)) END,
  CASE abs(random() % 8) WHEN 0 THEN 'POST' WHEN 1 THEN 'get' WHEN 2 THEN 'PUT' ELSE 'GET' END,
  'https://shop.example/catalog/items/' || abs(random() % (1 << abs(random() % 21))) || '/details',
  CASE abs(random() % 20) WHEN 0 THEN 500 WHEN 1 THEN 404 WHEN 2 THEN 304 ELSE 200 END,
  CASE WHEN random() % 50 THEN abs(random() % 2000000) / 1000.0 END, abs(random() % 100000),
  printf('%016x', abs(random() % 500000000) * 2654435761),
  json_object('browser', 'browser-' || abs(random() % 12), 'build', abs(random() % 100000))
FROM n;
CREATE INDEX events_device ON events(device);
CREATE VIEW served AS SELECT * FROM events WHERE status < 500;
-- queries
-- facet >= 22x
SELECT country AS value, count(*) AS count FROM (SELECT id, ts, country, status FROM events) WHERE country IS NOT NULL GROUP BY country ORDER BY count DESC, value LIMIT 31;
-- per-day >= 18x
SELECT date(ts, 'unixepoch') AS day, count(*), avg(ms) FROM events GROUP BY day;
-- per-month-text >= 25x
SELECT strftime('%Y-%m', created_at) AS month, status, count(*) FROM events GROUP BY 1, 2;
-- buckets-in-range >= 15x
SELECT ts / 600 * 600 AS bucket, sum(CASE WHEN status >= 500 THEN 1 ELSE 0 END), count(*) FROM events WHERE ts BETWEEN 1705000000 AND 1725000000 GROUP BY bucket;
-- top-urls >= 18x
SELECT url, count(*) AS n FROM events WHERE status IN (200, 304) GROUP BY url ORDER BY n DESC LIMIT 10;
-- unique-users >= 20x
SELECT country, count(DISTINCT user_id) FROM events GROUP BY country;
-- latest-per-user >= 18x
SELECT user_id, max(ts), url FROM events GROUP BY user_id;
-- view-nocase >= 25x
SELECT method, count(*), avg(ms) FILTER (WHERE status = 200) FROM served GROUP BY method;
-- like >= 8x
SELECT status, count(*) FROM events WHERE url LIKE '%/items/1%' GROUP BY status;
-- duplicates >= 6x
SELECT request_id, count(*) FROM events GROUP BY request_id HAVING count(*) > 1;
-- concat >= 10x
SELECT user_id, group_concat(status) FROM events GROUP BY user_id;
-- distinct-rows >= 12x
SELECT DISTINCT country, status FROM events;
-- indexed-key >= 80x
SELECT device, sum(bytes), avg(ms) FROM events GROUP BY device;
-- lookup-join >= 30x
SELECT u.plan, u.region, count(*), sum(e.bytes) FROM events e JOIN users u ON u.id = e.user_id GROUP BY u.plan, u.region;
-- json >= 2.5x
SELECT json_extract(props, '$.browser') AS browser, count(*) FROM events GROUP BY browser;
-- selective-index >= 0.8x
SELECT status, count(*) FROM events WHERE device BETWEEN 17 AND 26 GROUP BY status;
