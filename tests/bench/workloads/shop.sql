-- An online shop, as an ORM lays it out: foreign-key indexes, text dates, UUIDs and long notes.
-- rows: 1500000
PRAGMA journal_mode = WAL;
CREATE TABLE customers(id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE, country TEXT NOT NULL, segment TEXT NOT NULL DEFAULT 'retail');
CREATE TABLE products(sku TEXT PRIMARY KEY, title TEXT NOT NULL, category TEXT NOT NULL, cost REAL NOT NULL);
CREATE TABLE orders(
  id INTEGER PRIMARY KEY, uuid TEXT NOT NULL, customer_id INTEGER NOT NULL REFERENCES customers, note TEXT,
  placed_at DATETIME NOT NULL, status VARCHAR(16) NOT NULL DEFAULT 'new', total DECIMAL(10, 2) NOT NULL);
CREATE TABLE order_lines(
  id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL REFERENCES orders, sku TEXT NOT NULL REFERENCES products,
  quantity INTEGER NOT NULL, price REAL NOT NULL, discount REAL NOT NULL DEFAULT 0);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $rows)
INSERT INTO order_lines SELECT i, (i + 2) / 3, printf('SKU-%05d', abs(random() % 8000)), 1 + abs(random() % 4),
  abs(random() % 20000) / 100.0, CASE WHEN random() % 5 = 0 THEN 0.1 ELSE 0 END FROM n;
INSERT INTO orders SELECT order_id, lower(hex(randomblob(16))), 1 + abs(random() % ($rows / 25 + 1)),
  CASE WHEN random() % 4 = 0 THEN printf('%.*c', 40 + abs(random() % 200), 'n') END,
  datetime(1650000000 + order_id * 150, 'unixepoch'),
  CASE abs(random() % 10) WHEN 0 THEN 'cancelled' WHEN 1 THEN 'new' ELSE 'shipped' END, round(sum(quantity * price), 2)
FROM order_lines GROUP BY order_id;
INSERT INTO customers SELECT customer_id, 'customer' || customer_id || '@example.org', char(65 + abs(random() % 6), 65 + abs(random() % 6)),
  CASE WHEN random() % 7 = 0 THEN 'business' ELSE 'retail' END FROM orders GROUP BY customer_id;
INSERT INTO products SELECT sku, 'Product ' || sku, 'category-' || abs(random() % 40), min(price) FROM order_lines GROUP BY sku;
CREATE INDEX orders_customer ON orders(customer_id);
CREATE INDEX orders_placed ON orders(placed_at);
CREATE INDEX lines_order ON order_lines(order_id);
CREATE INDEX lines_sku ON order_lines(sku);
-- queries
-- monthly-revenue
SELECT strftime('%Y-%m', placed_at) AS month, count(*), round(sum(total), 2) FROM orders WHERE status <> 'cancelled' GROUP BY month ORDER BY month DESC;
-- since-a-date
SELECT date(placed_at), count(*), sum(total) FROM orders WHERE placed_at >= '2022-06-01' GROUP BY 1;
-- best-sellers
SELECT sku, sum(quantity * price * (1 - discount)) AS revenue FROM order_lines GROUP BY sku ORDER BY revenue DESC LIMIT 20;
-- margin-by-category
SELECT p.category, sum(l.quantity * (l.price - p.cost)) FROM order_lines l JOIN products p USING (sku) GROUP BY p.category;
-- by-country
SELECT c.country, c.segment, count(*), avg(o.total) FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY 1, 2;
-- three-tables
SELECT c.country, sum(l.quantity) FROM order_lines l JOIN orders o ON o.id = l.order_id JOIN customers c ON c.id = o.customer_id WHERE o.status = 'shipped' GROUP BY c.country;
-- best-customers
SELECT c.email, count(*), sum(o.total) AS spent FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.id ORDER BY spent DESC LIMIT 10;
-- orders-per-customer
SELECT n, count(*) FROM (SELECT customer_id, count(*) AS n, max(total) FROM orders GROUP BY customer_id) GROUP BY n;
-- buyers-per-month
SELECT substr(placed_at, 1, 7), count(DISTINCT customer_id) FROM orders GROUP BY 1;
-- above-average
SELECT status, count(*) FROM orders WHERE total > (SELECT avg(total) FROM orders) GROUP BY status;
-- share-of-total
SELECT status, sum(total), 100.0 * sum(total) / sum(sum(total)) OVER () FROM orders GROUP BY status;
-- basket-as-json
SELECT quantity, length(json_group_array(sku)) FROM order_lines GROUP BY quantity;
-- lines-per-order
SELECT order_id, count(*), sum(quantity * price) FROM order_lines GROUP BY order_id;
