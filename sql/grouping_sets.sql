-- Subtotals, and a dashboard's facets, each in one scan. After `make`: sqlite3 < sql/grouping_sets.sql
.open --new build/grouping_sets.db
.load ./build/hashagg
.mode box

CREATE TABLE orders(country TEXT, channel TEXT, year INTEGER, amount INTEGER);
INSERT INTO orders
SELECT CASE value % 5 / 2 WHEN 0 THEN 'France' WHEN 1 THEN 'Japan' END,
       iif(value % 3, 'web', 'store'), 2023 + value % 2, value % 97
FROM generate_series(1, 100000);

.print Subtotals. grouping() distinguishes them from the orders whose country is NULL:
CREATE VIRTUAL TABLE temp.subtotals USING hashagg(
  SELECT iif(grouping(country), 'all', coalesce(country, 'unknown')) AS country_label,
         iif(grouping(channel), 'all', channel) AS channel_label, sum(amount) AS total
  FROM orders GROUP BY ROLLUP(country, channel)
  ORDER BY grouping(country), country, grouping(channel), channel);
SELECT * FROM subtotals;

.print Three facets of the large orders:
CREATE VIRTUAL TABLE temp.facets USING hashagg(
  SELECT country, channel, year, count(*) AS orders
  FROM orders WHERE amount >= :min_amount GROUP BY GROUPING SETS(country, channel, year));
SELECT * FROM facets(90);

.print A cube, against the UNION ALL of its eight native queries:
SELECT iif(same, 'identical', 'DIFFERENT: ' || difference) AS answers, "rows", path
FROM hashagg_verify(
  'SELECT country, channel, year, avg(amount) FROM orders GROUP BY CUBE(country, channel, year)');
