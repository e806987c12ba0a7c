-- A home-automation recorder: readings clustered by sensor, and states that are stored as text.
-- rows: 2000000
PRAGMA page_size = 8192;
CREATE TABLE sensors(id INTEGER PRIMARY KEY, room TEXT, kind TEXT) STRICT;
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 199)
INSERT INTO sensors SELECT i, 'room-' || (i % 12), CASE i % 3 WHEN 0 THEN 'temperature' WHEN 1 THEN 'humidity' ELSE 'power' END FROM n;
CREATE TABLE readings(sensor INTEGER, at_ms INTEGER, value REAL, PRIMARY KEY(sensor, at_ms)) STRICT, WITHOUT ROWID;
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < $rows)
INSERT INTO readings SELECT i % 200, 1700000000000 + i / 200 * 60000 + abs(random() % 900), 15 + abs(random() % 1500) / 100.0 FROM n;
CREATE TABLE states(state_id INTEGER PRIMARY KEY, entity TEXT, state TEXT, attributes TEXT, updated REAL);
INSERT INTO states(entity, state, attributes, updated)
SELECT 'sensor.number_' || sensor, CASE WHEN random() % 50 = 0 THEN 'unavailable' ELSE printf('%.1f', value) END,
  json_object('unit', 'C', 'battery', abs(random() % 100), 'friendly_name', 'Sensor number ' || sensor), at_ms / 1000.0
FROM readings WHERE sensor < 100 ORDER BY at_ms;
ALTER TABLE states ADD COLUMN origin TEXT DEFAULT 'local';
-- queries
-- per-sensor
SELECT sensor, min(value), avg(value), max(value) FROM readings GROUP BY sensor;
-- hourly
SELECT sensor, at_ms / 3600000 AS hour, avg(value) FROM readings GROUP BY sensor, hour;
-- hour-of-day
SELECT strftime('%H', at_ms / 1000, 'unixepoch') AS hour, avg(value) FROM readings GROUP BY hour;
-- histogram
SELECT round(value) AS degrees, count(*) FROM readings GROUP BY degrees;
-- by-room
SELECT s.room, s.kind, avg(r.value) FROM readings r LEFT JOIN sensors s ON s.id = r.sensor GROUP BY s.room, s.kind;
-- some-sensors
SELECT at_ms / 86400000 AS day, max(value) FROM readings WHERE sensor BETWEEN 20 AND 79 GROUP BY day;
-- text-numbers
SELECT entity, avg(CAST(state AS REAL)) FROM states WHERE state NOT IN ('unavailable', 'unknown') GROUP BY entity;
-- daily-from-real-time
SELECT date(updated, 'unixepoch'), count(*) FROM states GROUP BY 1;
-- local-days
SELECT date(updated, 'unixepoch', 'localtime'), count(*) FROM states GROUP BY 1;
-- latest-state
SELECT entity, state, max(updated) FROM states GROUP BY entity;
-- low-battery
SELECT entity, min(attributes ->> 'battery') FROM states GROUP BY entity;
-- added-column
SELECT origin, entity, count(*) FROM states GROUP BY origin, entity;
