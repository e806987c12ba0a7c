-- The tables that the manual's examples use. From the top of the checkout: .read docs/sample.sql
.open --new build/sample.db
.load ./build/hashagg
.mode box
.nullvalue NULL

CREATE TABLE products(id INTEGER PRIMARY KEY, name TEXT);
INSERT INTO products VALUES (1, 'tea'), (2, 'coffee');

CREATE TABLE sales(day TEXT, region TEXT, product INTEGER, quantity INTEGER, price REAL);
INSERT INTO sales VALUES
  ('2024-01-05', 'north', 1, 2, 3.0),
  ('2024-01-17', 'south', 2, 1, 4.5),
  ('2024-01-29', 'north', 2, 4, 5.0),
  ('2024-02-02', 'south', 1, 3, 2.5),
  ('2024-02-14', 'north', 1, 6, 4.0),
  ('2024-02-20', 'south', 2, 5, 3.5);
