-- Groups three million rows natively and with hashagg. Run it with `make demo`.
.open --new build/demo.db
.load ./build/hashagg
.mode box

.print Generating 3,000,000 sales in build/demo.db
CREATE TABLE sales(region TEXT, product INTEGER, quantity INTEGER, price REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000000)
INSERT INTO sales
SELECT CASE abs(random() % 9) / 2
         WHEN 0 THEN 'north' WHEN 1 THEN 'south' WHEN 2 THEN 'east' WHEN 3 THEN 'west' END,
       abs(random() % 10000), 1 + abs(random() % 9), abs(random() % 10000) / 100.0
FROM n;

.print
.print SQLite sorts every row:
.timer on
SELECT region, count(*) AS sales, sum(quantity) AS units, avg(price) AS price
FROM sales GROUP BY region;
.timer off

.print
.print The same query in a hashagg table:
CREATE VIRTUAL TABLE temp.by_region USING hashagg(
  SELECT region, count(*) AS sales, sum(quantity) AS units, avg(price) AS price
  FROM sales GROUP BY region);
.timer on
SELECT * FROM by_region;
.timer off

.print
.print hashagg_verify compares the native and hashagg results bit for bit, here over 50,000 groups:
SELECT iif(same, 'identical', 'DIFFERENT: ' || difference) AS answers, "rows",
       round(native_ms) AS native_ms, round(hashagg_ms) AS hashagg_ms,
       round(speedup, 1) AS speedup, path
FROM hashagg_verify('SELECT region, product, sum(quantity), avg(price) FROM sales GROUP BY 1, 2');
