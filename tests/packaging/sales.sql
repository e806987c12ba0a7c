CREATE TABLE sales(region TEXT, product INTEGER, price REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000)
INSERT INTO sales SELECT nullif('r' || (i % 7), 'r0'), i * 31 % 100, i % 997 / 10.0 FROM n;
