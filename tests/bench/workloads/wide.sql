-- Long text, rows that overflow their page, and rows of many columns.
-- rows: 400000
CREATE TABLE long_keys(prefixed TEXT, v INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $rows)
INSERT INTO long_keys SELECT printf('%.200c', 'x') || abs(random() % 5000), i FROM n;
CREATE TABLE documents(before INTEGER, body TEXT, after INTEGER);
INSERT INTO documents SELECT v % 100, printf('%.6000c', 'x'), v % 101 FROM long_keys WHERE v % 10 = 0;
CREATE TABLE many_columns(
  c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12, c13, c14, c15, c16, c17, c18, c19, c20, c21,
  c22, c23, c24, c25, c26, c27, c28, c29, c30, c31, c32, c33, c34, c35, c36, c37, c38, c39, c40);
INSERT INTO many_columns SELECT
  v%37, v%74, v%111, 'k'||(v%148), v%185, v%222, v%259, 'k'||(v%296), v%333, v%370, v%407,
  'k'||(v%444), v%481, v%518, v%555, 'k'||(v%592), v%629, v%666, v%703, 'k'||(v%740), v%777, v%814,
  v%851, 'k'||(v%888), v%925, v%962, v%999, 'k'||(v%1036), v%1073, v%1110, v%1147, 'k'||(v%1184),
  v%1221, v%1258, v%1295, 'k'||(v%1332), v%1369, v%1406, v%1443, 'k'||(v%1480)
FROM long_keys;
-- queries
-- long-text
SELECT prefixed, sum(v) FROM long_keys GROUP BY prefixed;
-- before-overflow
SELECT before, count(*) FROM documents GROUP BY before;
-- after-overflow
SELECT after, count(*) FROM documents GROUP BY after;
-- first-of-40-columns
SELECT c1, sum(c2) FROM many_columns GROUP BY c1;
-- last-of-40-columns
SELECT c40, sum(c39) FROM many_columns GROUP BY c40;
