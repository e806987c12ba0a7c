-- Queries as applications and textbooks write them, on schemas with keys, indexes and views.
CREATE TEMP VIEW n AS WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM c WHERE i<600) SELECT i FROM c;
-- A music shop.
CREATE TABLE artist(artist_id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE album(album_id INTEGER PRIMARY KEY, title TEXT NOT NULL, artist_id INTEGER REFERENCES artist);
CREATE TABLE genre(genre_id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE track(track_id INTEGER PRIMARY KEY, name TEXT, album_id INTEGER REFERENCES album, genre_id INTEGER REFERENCES genre, composer TEXT, ms INTEGER, price NUMERIC(10,2));
CREATE TABLE employee(employee_id INTEGER PRIMARY KEY, name TEXT, title TEXT, boss INTEGER REFERENCES employee, dept TEXT, salary REAL, hired DATE);
CREATE TABLE customer(customer_id INTEGER PRIMARY KEY, first TEXT, last TEXT, city TEXT, country TEXT, email TEXT UNIQUE, rep_id INTEGER REFERENCES employee);
CREATE TABLE invoice(invoice_id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customer, day DATETIME, country TEXT, status TEXT, total NUMERIC(10,2));
CREATE TABLE line(line_id INTEGER PRIMARY KEY, invoice_id INTEGER REFERENCES invoice, track_id INTEGER REFERENCES track, price NUMERIC(10,2), quantity INTEGER);
CREATE TABLE playlist(playlist_id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE playlist_track(playlist_id INTEGER, track_id INTEGER, PRIMARY KEY(playlist_id, track_id));
CREATE INDEX album_artist ON album(artist_id);
CREATE INDEX track_album ON track(album_id);
CREATE INDEX track_genre ON track(genre_id);
CREATE INDEX employee_boss ON employee(boss);
CREATE INDEX customer_rep ON customer(rep_id);
CREATE INDEX invoice_customer ON invoice(customer_id);
CREATE INDEX line_invoice ON line(invoice_id);
CREATE INDEX line_track ON line(track_id);
CREATE INDEX playlist_track_track ON playlist_track(track_id);
INSERT INTO artist SELECT i, 'Artist '||(i*7%19) FROM n WHERE i<=20;
INSERT INTO album SELECT i, 'Album '||i, 1+i*5%17 FROM n WHERE i<=40;
INSERT INTO genre VALUES (1,'Rock'),(2,'Jazz'),(3,'Metal'),(4,'Blues'),(5,'Pop'),(6,'Opera');
INSERT INTO track SELECT i, 'Song '||(i*13%170), 1+i*11%38, 1+i*i%5, nullif('Writer '||(i%9),'Writer 0'), 90000+i*7919%400000, 0.99+(i%7=0) FROM n WHERE i<=200;
INSERT INTO employee SELECT i, 'Employee '||i, iif(i<4,'Manager','Agent'), nullif(i/3,0), char(65+i%4), 30000.1+i*7717%50000, date('2015-01-01',(i*173)||' days') FROM n WHERE i<=15;
INSERT INTO customer SELECT i, 'First '||(i%23), 'Last '||(i%31), 'City '||(i%13), 'Country '||(i%6), 'user'||i||'@host'||(i%4)||'.example', 4+i%5 FROM n WHERE i<=50;
INSERT INTO invoice SELECT i, 1+i*17%47, datetime('2021-01-01',(i*131)||' hours'), 'Country '||((1+i*17%47)%6), iif(i%9,'paid','void'), (1+i*i%23)*0.99 FROM n WHERE i<=200;
INSERT INTO line SELECT i, 1+i/3%200, 1+i*37%190, 0.99+(i%7=0), 1+i%4 FROM n;
INSERT INTO playlist SELECT i, 'List '||(i%6) FROM n WHERE i<=8;
INSERT OR IGNORE INTO playlist_track SELECT 1+i%7, 1+i*29%200 FROM n WHERE i<=300;
CREATE VIEW paid AS SELECT * FROM invoice WHERE status='paid';
CREATE VIEW sale AS SELECT i.day, i.country, i.customer_id, t.name AS track, g.name AS genre, l.price*l.quantity AS amount FROM line l JOIN invoice i USING(invoice_id) JOIN track t USING(track_id) JOIN genre g USING(genre_id);
CREATE VIEW spending AS SELECT customer_id, count(*) AS orders, sum(total) AS spent FROM invoice GROUP BY customer_id;
-- A wholesaler, with statistics.
CREATE TABLE region(r_key INTEGER PRIMARY KEY, r_name TEXT);
CREATE TABLE nation(n_key INTEGER PRIMARY KEY, n_name TEXT, n_region INTEGER);
CREATE TABLE supplier(s_key INTEGER PRIMARY KEY, s_name TEXT, s_nation INTEGER);
CREATE TABLE buyer(b_key INTEGER PRIMARY KEY, b_name TEXT, b_nation INTEGER, b_segment TEXT, b_phone TEXT, b_balance REAL);
CREATE TABLE part(p_key INTEGER PRIMARY KEY, p_name TEXT, p_brand TEXT, p_type TEXT, p_size INTEGER);
CREATE TABLE stock(k_part INTEGER, k_supplier INTEGER, k_quantity INTEGER, k_cost REAL, PRIMARY KEY(k_part, k_supplier)) WITHOUT ROWID;
CREATE TABLE orders(o_key INTEGER PRIMARY KEY, o_buyer INTEGER, o_status TEXT, o_total REAL, o_date TEXT, o_priority TEXT);
CREATE TABLE item(l_order INTEGER, l_number INTEGER, l_part INTEGER, l_supplier INTEGER, l_quantity INTEGER, l_price REAL, l_discount REAL, l_flag TEXT, l_ship TEXT, l_commit TEXT, l_mode TEXT, PRIMARY KEY(l_order, l_number));
CREATE INDEX orders_buyer ON orders(o_buyer);
CREATE INDEX orders_date ON orders(o_date);
CREATE INDEX item_part ON item(l_part, l_supplier);
INSERT INTO region VALUES (0,'ASIA'),(1,'EUROPE'),(2,'AFRICA');
INSERT INTO nation SELECT i-1, 'Nation '||i, i%3 FROM n WHERE i<=9;
INSERT INTO supplier SELECT i, 'Supplier '||i, i%9 FROM n WHERE i<=12;
INSERT INTO buyer SELECT i, 'Buyer '||i, i*5%9, 'Segment '||(i%4), (10+i%7)||'-555', i*371%900-100.25 FROM n WHERE i<=40;
INSERT INTO part SELECT i, iif(i%3,'red ','green ')||i, 'Brand '||(i%5), iif(i%4,'PLAIN ','PROMO ')||(i%3), 1+i%8 FROM n WHERE i<=30;
INSERT INTO stock SELECT p_key, s_key, p_key*s_key%97, 1.1*(1+(p_key+s_key)%13) FROM part, supplier;
INSERT INTO orders SELECT i, 1+i*7%33, char(70+i%2), i*913%5000+0.35, date('1994-01-01',(i*37%900)||' days'), (1+i%5)||'-priority' FROM n WHERE i<=150;
INSERT INTO item SELECT 1+(i-1)/4, i%4, 1+i*7%30, 1+i*5%12, 1+i*11%50, i*613%2000+0.15, i%10/100.0, char(65+i%3), date('1994-02-01',(i*41%900)||' days'), date('1994-02-01',(i*43%900)||' days'), iif(i%3,iif(i%5,'SHIP','AIR'),'MAIL') FROM n;
ANALYZE item; ANALYZE orders; ANALYZE buyer; ANALYZE part; ANALYZE stock; ANALYZE supplier; ANALYZE nation; ANALYZE region;
-- queries
-- One table.
SELECT country, count(*) FROM customer GROUP BY country; -- path: direct
SELECT country, city, count(*) AS n FROM customer GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10; -- path: direct
SELECT country, round(sum(total), 2) AS sales FROM invoice GROUP BY country ORDER BY sales DESC; -- path: direct
SELECT strftime('%Y-%m', day) AS month, count(*), sum(total), avg(total) FROM invoice GROUP BY month; -- path: direct
SELECT date(day), count(DISTINCT customer_id) FROM invoice WHERE day >= '2022-01-01' GROUP BY date(day); -- path: direct
SELECT customer_id, sum(total) FROM invoice GROUP BY customer_id HAVING sum(total) > 30 ORDER BY 2 DESC; -- path: direct
SELECT customer_id, min(day), max(day) FROM invoice GROUP BY customer_id; -- path: direct
SELECT customer_id, max(day), total FROM invoice GROUP BY customer_id; -- path: direct
SELECT customer_id, strftime('%Y', day) AS year, sum(total) FROM invoice GROUP BY customer_id, year; -- path: direct
SELECT composer, count(*), group_concat(name, '; ') FROM track WHERE composer IS NOT NULL GROUP BY composer; -- path: direct
SELECT coalesce(composer, 'unknown') AS who, sum(ms)/60000.0 FROM track GROUP BY who; -- path: direct
SELECT CASE WHEN ms < 180000 THEN 'short' WHEN ms < 300000 THEN 'medium' ELSE 'long' END AS kind, count(*) FROM track GROUP BY kind; -- path: direct
SELECT ms/60000 AS minutes, count(*) FROM track GROUP BY minutes ORDER BY minutes; -- path: direct
SELECT name, count(*) FROM track GROUP BY name HAVING count(*) > 1; -- path: direct
SELECT substr(email, instr(email, '@')+1) AS domain, count(*) FROM customer GROUP BY domain ORDER BY 2 DESC; -- path: direct
SELECT country, sum(status='paid'), sum(CASE status WHEN 'void' THEN total ELSE 0 END) FROM invoice GROUP BY country; -- path: direct
SELECT country, count(*) FILTER (WHERE total > 10), avg(total) FILTER (WHERE status='paid') FROM invoice GROUP BY country; -- path: direct
SELECT dept, title, avg(salary), max(salary)-min(salary) FROM employee GROUP BY dept, title; -- path: direct
SELECT dept, json_group_array(name) FROM employee GROUP BY dept; -- path: direct
SELECT dept, json_group_object(name, salary) FROM employee GROUP BY dept; -- path: direct
SELECT country, group_concat(DISTINCT city) FROM customer GROUP BY country; -- path: direct
SELECT lower(last), count(*) FROM customer WHERE first LIKE 'First 1%' GROUP BY 1; -- path: direct
SELECT last COLLATE NOCASE, count(*) FROM customer GROUP BY 1; -- path: direct
SELECT country, printf('%.2f', avg(total)) FROM invoice GROUP BY country; -- path: direct
SELECT status, count(*) FROM invoice WHERE customer_id = 18 GROUP BY status; -- path: direct
SELECT country, sum(total) FROM invoice WHERE customer_id IN (1, 5, 18) GROUP BY country; -- path: direct
SELECT status, sum(total) FROM invoice WHERE invoice_id BETWEEN 20 AND 120 GROUP BY status; -- path: direct
SELECT composer, avg(price) FROM track WHERE genre_id = 1 OR album_id = 3 GROUP BY composer; -- path: direct, 3.37.1 3.40.1: feed
SELECT count(*), sum(total), avg(total), min(total), max(total) FROM invoice; -- path: direct
SELECT count(DISTINCT country) FROM customer; -- path: direct
SELECT sum(price*quantity) FROM line WHERE quantity > 1; -- path: direct
SELECT genre_id, count(*), avg(ms) FROM track GROUP BY genre_id ORDER BY count(*) DESC LIMIT 3; -- path: direct
SELECT invoice_id, sum(price*quantity) FROM line GROUP BY invoice_id; -- path: direct
SELECT track_id, sum(quantity) AS sold FROM line GROUP BY track_id ORDER BY sold DESC LIMIT 10 OFFSET 5; -- path: direct
SELECT album_id, genre_id, sum(price) FROM track GROUP BY album_id, genre_id; -- path: direct
SELECT customer_id, sum(total) FROM invoice WHERE strftime('%Y', day) = '2022' GROUP BY customer_id; -- path: direct
-- DISTINCT.
SELECT DISTINCT country FROM customer; -- path: direct
SELECT DISTINCT country, city FROM customer ORDER BY country, city; -- path: direct
SELECT DISTINCT composer FROM track WHERE composer IS NOT NULL ORDER BY composer DESC LIMIT 5; -- path: direct
SELECT DISTINCT strftime('%Y', day) AS year FROM invoice ORDER BY year DESC; -- path: direct
SELECT DISTINCT c.country FROM customer c JOIN invoice i ON i.customer_id = c.customer_id WHERE i.total > 15; -- path: direct
SELECT DISTINCT c.email, c.first, c.last FROM customer c JOIN invoice USING(customer_id) JOIN line USING(invoice_id) JOIN track USING(track_id) JOIN genre g USING(genre_id) WHERE g.name = 'Rock' ORDER BY c.email; -- path: direct
SELECT DISTINCT ar.name FROM artist ar JOIN album al ON al.artist_id = ar.artist_id JOIN track t ON t.album_id = al.album_id WHERE t.ms > 400000 ORDER BY ar.name; -- path: direct
SELECT count(*) FROM (SELECT DISTINCT country, status FROM invoice); -- path: direct
SELECT DISTINCT country FROM invoice ORDER BY total; -- path: direct
SELECT DISTINCT count(*) FROM customer GROUP BY city; -- path: direct
-- Joins.
SELECT g.name, count(*) FROM track t JOIN genre g ON g.genre_id = t.genre_id GROUP BY g.name; -- path: direct
SELECT g.name, count(t.track_id) FROM genre g LEFT JOIN track t ON t.genre_id = g.genre_id GROUP BY g.name ORDER BY 2 DESC; -- path: direct
SELECT g.name, avg(t.price) FROM genre g JOIN track t USING(genre_id) GROUP BY g.genre_id; -- path: direct
SELECT g.genre_id, g.name, sum(t.ms) FROM genre g, track t WHERE g.genre_id = t.genre_id GROUP BY g.genre_id, g.name; -- path: direct
SELECT c.customer_id, c.first, c.last, sum(i.total) AS spent FROM customer c JOIN invoice i ON c.customer_id = i.customer_id GROUP BY c.customer_id ORDER BY spent DESC LIMIT 5; -- path: direct
SELECT c.first || ' ' || c.last AS name, sum(i.total) FROM customer c JOIN invoice i USING(customer_id) GROUP BY name; -- path: direct
SELECT c.first, c.last, count(i.invoice_id), coalesce(sum(i.total), 0) FROM customer c LEFT JOIN invoice i ON i.customer_id = c.customer_id AND i.status = 'paid' GROUP BY c.first, c.last; -- path: direct
SELECT c.country, count(DISTINCT c.customer_id), sum(i.total)/count(DISTINCT c.customer_id) FROM customer c JOIN invoice i USING(customer_id) GROUP BY c.country; -- path: direct
SELECT e.name, sum(i.total) FROM employee e JOIN customer c ON c.rep_id = e.employee_id JOIN invoice i ON i.customer_id = c.customer_id GROUP BY e.name; -- path: direct
SELECT e.name, strftime('%Y', i.day), sum(i.total) FROM employee e JOIN customer c ON c.rep_id = e.employee_id JOIN invoice i ON i.customer_id = c.customer_id GROUP BY e.employee_id, 2; -- path: direct
SELECT ar.name, count(*) AS songs FROM artist ar JOIN album al USING(artist_id) JOIN track t USING(album_id) JOIN genre g USING(genre_id) WHERE g.name = 'Rock' GROUP BY ar.artist_id ORDER BY songs DESC LIMIT 10; -- path: direct
SELECT ar.name, sum(l.price*l.quantity) AS earned FROM line l JOIN track t ON t.track_id = l.track_id JOIN album al ON al.album_id = t.album_id JOIN artist ar ON ar.artist_id = al.artist_id GROUP BY ar.name ORDER BY earned DESC; -- path: direct
SELECT ar.name, count(DISTINCT al.album_id), count(t.track_id) FROM artist ar LEFT JOIN album al USING(artist_id) LEFT JOIN track t USING(album_id) GROUP BY ar.name; -- path: direct
SELECT al.title, sum(t.price), group_concat(t.name) FROM album al JOIN track t USING(album_id) GROUP BY al.title HAVING count(*) > 4; -- path: direct
SELECT t.name, sum(l.quantity) FROM track t JOIN line l USING(track_id) JOIN invoice i USING(invoice_id) WHERE i.day LIKE '2022%' GROUP BY t.name ORDER BY 2 DESC LIMIT 5; -- path: direct
SELECT t.track_id, t.name, sum(l.price) FROM line l JOIN track t ON t.track_id = l.track_id GROUP BY t.track_id, t.name ORDER BY 3 DESC; -- path: direct
SELECT l.track_id, t.name, sum(l.price) FROM line l JOIN track t ON t.track_id = l.track_id GROUP BY l.track_id; -- path: direct
SELECT p.name, count(*), sum(t.price) FROM playlist p JOIN playlist_track pt USING(playlist_id) JOIN track t USING(track_id) GROUP BY p.name; -- path: direct
SELECT p.name, count(pt.track_id) FROM playlist p LEFT JOIN playlist_track pt USING(playlist_id) GROUP BY p.name; -- path: direct
SELECT i.country, g.name, sum(l.price*l.quantity) FROM invoice i JOIN line l USING(invoice_id) JOIN track t USING(track_id) JOIN genre g USING(genre_id) GROUP BY 1, 2 ORDER BY 1, 3 DESC; -- path: direct
SELECT i.invoice_id, i.total, sum(l.price*l.quantity) AS computed FROM invoice i JOIN line l USING(invoice_id) GROUP BY i.invoice_id HAVING abs(computed - i.total) > 0.01; -- path: direct
SELECT i.customer_id, sum(l.price) FROM invoice i JOIN line l USING(invoice_id) GROUP BY i.customer_id; -- path: direct, 3.37.1 3.40.1: direct/native
SELECT c.country, avg(i.total) FROM invoice i LEFT JOIN customer c USING(customer_id) GROUP BY c.country; -- path: direct
SELECT title, count(*) FROM album NATURAL JOIN track GROUP BY title; -- path: direct
SELECT boss.name, count(*), avg(e.salary) FROM employee e JOIN employee boss ON e.boss = boss.employee_id GROUP BY boss.name; -- path: direct
SELECT a.name, count(b.employee_id)+1 AS place FROM employee a LEFT JOIN employee b ON b.salary > a.salary GROUP BY a.name ORDER BY place; -- path: feed
SELECT a.track_id, b.track_id, count(*) AS together FROM line a JOIN line b ON a.invoice_id = b.invoice_id AND a.track_id < b.track_id GROUP BY 1, 2 ORDER BY together DESC LIMIT 10; -- path: direct
SELECT a.city, count(*) FROM customer a JOIN customer b ON a.city = b.city AND a.customer_id <> b.customer_id GROUP BY a.city; -- path: direct
SELECT g.name, e.dept, count(*) FROM genre g CROSS JOIN employee e GROUP BY 1, 2; -- path: direct
SELECT c.country, count(*) FROM customer c LEFT JOIN invoice i USING(customer_id) WHERE i.invoice_id IS NULL GROUP BY c.country; -- path: direct
SELECT sum(l.price) FROM line l JOIN track t USING(track_id) WHERE t.composer = 'Writer 3'; -- path: direct
SELECT c.email, sum(i.total) FROM customer c JOIN invoice i USING(customer_id) GROUP BY c.email; -- path: direct, 3.37.1 3.40.1: direct/native
-- Views.
SELECT country, sum(total) FROM paid GROUP BY country; -- path: direct
SELECT customer_id, sum(total) FROM paid GROUP BY customer_id; -- path: direct
SELECT genre, sum(amount) FROM sale GROUP BY genre ORDER BY 2 DESC; -- path: direct
SELECT country, strftime('%Y', day), sum(amount) FROM sale WHERE genre <> 'Pop' GROUP BY 1, 2; -- path: direct
SELECT c.city, sum(p.total) FROM paid p JOIN customer c USING(customer_id) GROUP BY c.city; -- path: direct
SELECT c.city, sum(p.total) FROM customer c LEFT JOIN paid p USING(customer_id) GROUP BY c.city; -- path: feed
SELECT * FROM spending WHERE spent > 40; -- path: direct
SELECT orders, count(*), avg(spent) FROM spending GROUP BY orders; -- path: direct+feed
SELECT c.country, sum(s.spent) FROM spending s JOIN customer c USING(customer_id) GROUP BY c.country; -- path: direct+direct, 3.37.1 3.40.1: direct+feed
SELECT c.last, s.spent FROM customer c LEFT JOIN spending s USING(customer_id) ORDER BY s.spent DESC; -- path: direct, 3.43.2: native
-- Subqueries.
SELECT country, count(*) FROM invoice WHERE total > (SELECT avg(total) FROM invoice) GROUP BY country; -- path: direct+direct
SELECT country, sum(total) FROM invoice WHERE day >= (SELECT date(max(day), '-1 year') FROM invoice) GROUP BY country; -- path: direct+direct
SELECT composer, count(*) FROM track WHERE genre_id = (SELECT genre_id FROM genre WHERE name = 'Jazz') GROUP BY composer; -- path: direct
SELECT country, sum(total) FROM invoice WHERE customer_id IN (SELECT customer_id FROM customer WHERE rep_id = 4) GROUP BY country; -- path: direct
SELECT composer, count(*) FROM track WHERE track_id NOT IN (SELECT track_id FROM line) GROUP BY composer; -- path: direct
SELECT country, count(*) FROM customer c WHERE EXISTS (SELECT 1 FROM invoice i WHERE i.customer_id = c.customer_id AND total > 15) GROUP BY country; -- path: direct
SELECT country, 100.0*sum(total)/(SELECT sum(total) FROM invoice) AS share FROM invoice GROUP BY country; -- path: direct+direct
SELECT dept, avg(salary) FROM employee GROUP BY dept HAVING avg(salary) > (SELECT avg(salary) FROM employee); -- path: direct+direct
SELECT city, count(*) FROM customer GROUP BY city HAVING count(*) = (SELECT max(n) FROM (SELECT count(*) AS n FROM customer GROUP BY city)); -- path: direct+feed+direct
SELECT country, status, sum(total) FROM invoice o GROUP BY country, status HAVING sum(total) > (SELECT avg(total) FROM invoice WHERE country = o.country); -- path: direct
SELECT (SELECT name FROM genre g WHERE g.genre_id = t.genre_id) AS genre, sum(ms) FROM track t GROUP BY genre; -- path: direct
SELECT genre_id, (SELECT name FROM genre g WHERE g.genre_id = t.genre_id), sum(ms) FROM track t GROUP BY genre_id; -- path: direct/native
SELECT country, count(*), (SELECT count(*) FROM invoice i WHERE i.country = c.country) FROM customer c GROUP BY country; -- path: direct
SELECT avg(n) FROM (SELECT country, count(*) AS n FROM invoice GROUP BY country); -- path: direct+feed
SELECT avg(amount), max(amount) FROM (SELECT sum(price*quantity) AS amount FROM line GROUP BY invoice_id); -- path: direct+feed
SELECT e.name, e.salary FROM employee e JOIN (SELECT dept, max(salary) AS top FROM employee GROUP BY dept) m ON m.dept = e.dept AND m.top = e.salary; -- path: direct
SELECT i.* FROM invoice i JOIN (SELECT customer_id, max(day) AS day FROM invoice GROUP BY customer_id) latest USING(customer_id, day); -- path: direct
SELECT name FROM employee WHERE (dept, salary) IN (SELECT dept, max(salary) FROM employee GROUP BY dept); -- path: direct
SELECT * FROM track WHERE name IN (SELECT name FROM track GROUP BY name HAVING count(*) > 1) ORDER BY name; -- path: direct
SELECT track_id FROM track WHERE track_id NOT IN (SELECT min(track_id) FROM track GROUP BY name); -- path: direct
SELECT last FROM customer WHERE customer_id IN (SELECT customer_id FROM invoice GROUP BY customer_id HAVING sum(total) > 45); -- path: direct
SELECT * FROM customer WHERE country = (SELECT country FROM invoice GROUP BY country ORDER BY sum(total) DESC LIMIT 1); -- path: direct
SELECT * FROM (SELECT country, status, sum(total) AS s FROM invoice GROUP BY 1, 2) WHERE status = 'paid' ORDER BY s; -- path: direct
SELECT country, group_concat(last) FROM (SELECT * FROM customer ORDER BY last) GROUP BY country; -- path: feed
SELECT country, avg(total) FROM (SELECT * FROM invoice ORDER BY total DESC LIMIT 50) GROUP BY country; -- path: feed
SELECT c.country, c.n, i.s FROM (SELECT country, count(*) AS n FROM customer GROUP BY country) c LEFT JOIN (SELECT country, sum(total) AS s FROM invoice GROUP BY country) i USING(country); -- path: direct+direct
-- CTEs, compounds and windows.
WITH monthly AS (SELECT strftime('%Y-%m', day) AS month, sum(total) AS s FROM invoice GROUP BY 1) SELECT month, s - lag(s) OVER (ORDER BY month) FROM monthly; -- path: direct
WITH yearly AS (SELECT strftime('%Y', day)+0 AS y, sum(total) AS s FROM invoice GROUP BY 1) SELECT a.y, a.s/b.s FROM yearly a JOIN yearly b ON a.y = b.y+1; -- path: direct
WITH s AS (SELECT country, sum(total) AS t FROM invoice GROUP BY country) SELECT * FROM s WHERE t > (SELECT avg(t) FROM s); -- path: direct+feed
WITH big AS (SELECT * FROM invoice WHERE total > 8) SELECT country, count(*), (SELECT count(*) FROM big) FROM big GROUP BY country; -- path: feed, 3.37.1: direct
WITH firsts AS (SELECT customer_id, min(day) AS day FROM invoice GROUP BY customer_id) SELECT strftime('%Y-%m', f.day) AS cohort, strftime('%Y', i.day), count(DISTINCT i.customer_id) FROM invoice i JOIN firsts f USING(customer_id) GROUP BY 1, 2; -- path: direct+direct
WITH s AS (SELECT country, genre, sum(amount) AS a FROM sale GROUP BY 1, 2), best AS (SELECT country, max(a) AS a FROM s GROUP BY 1) SELECT s.* FROM s JOIN best USING(country, a); -- path: direct+feed
WITH RECURSIVE chain(id, depth) AS (SELECT employee_id, 0 FROM employee WHERE boss IS NULL UNION ALL SELECT employee_id, depth+1 FROM employee JOIN chain ON boss = id) SELECT depth, count(*) FROM chain GROUP BY depth; -- path: feed
WITH RECURSIVE days(d) AS (SELECT '2021-01-01' UNION ALL SELECT date(d, '+1 day') FROM days WHERE d < '2021-02-01') SELECT d, count(invoice_id) FROM days LEFT JOIN invoice ON date(day) = d GROUP BY d; -- path: feed
SELECT * FROM (SELECT country, customer_id, sum(total) AS s, row_number() OVER (PARTITION BY country ORDER BY sum(total) DESC) AS place FROM invoice GROUP BY country, customer_id) WHERE place <= 2; -- path: direct
WITH ranked AS (SELECT g.name AS genre, t.name, sum(l.quantity) AS sold, rank() OVER (PARTITION BY g.name ORDER BY sum(l.quantity) DESC) AS r FROM line l JOIN track t USING(track_id) JOIN genre g USING(genre_id) GROUP BY g.name, t.name) SELECT * FROM ranked WHERE r = 1; -- path: direct
SELECT strftime('%Y-%m', day) AS month, sum(sum(total)) OVER (ORDER BY strftime('%Y-%m', day)) FROM invoice GROUP BY month; -- path: direct
SELECT country, 100.0*count(*)/sum(count(*)) OVER () FROM customer GROUP BY country ORDER BY 2 DESC; -- path: direct
SELECT customer_id, ntile(4) OVER (ORDER BY sum(total)) FROM invoice GROUP BY customer_id; -- path: direct
SELECT quartile, avg(total) FROM (SELECT total, ntile(4) OVER (ORDER BY total) AS quartile FROM invoice) GROUP BY quartile; -- path: feed
SELECT country, sum(total) FROM invoice GROUP BY country UNION ALL SELECT 'all', sum(total) FROM invoice; -- path: direct+direct
SELECT city, count(*) FROM customer GROUP BY city UNION SELECT dept, count(*) FROM employee GROUP BY dept ORDER BY 2 DESC, 1; -- path: direct+direct
SELECT country FROM invoice GROUP BY country HAVING count(*) > 30 EXCEPT SELECT country FROM customer WHERE rep_id = 4 AND city = 'City 5'; -- path: direct
SELECT country, count(*) FROM (SELECT country FROM customer UNION ALL SELECT country FROM invoice) GROUP BY country; -- path: direct
SELECT name, count(*) FROM (SELECT name, 1 FROM artist UNION SELECT composer, genre_id FROM track) GROUP BY name; -- path: native, 3.37.1 3.40.1 3.43.2 3.46.1: feed
SELECT value, count(*) FROM customer, json_each(json_array(city, country)) GROUP BY value; -- path: feed
-- Decision support.
SELECT l_flag, l_mode, sum(l_quantity), sum(l_price*(1-l_discount)), avg(l_discount), count(*) FROM item WHERE l_ship <= date('1996-12-01', '-90 days') GROUP BY l_flag, l_mode ORDER BY l_flag, l_mode; -- path: direct
SELECT l_order, sum(l_price*(1-l_discount)) AS revenue, o_date FROM buyer, orders, item WHERE b_segment = 'Segment 1' AND b_key = o_buyer AND l_order = o_key AND o_date < '1995-03-15' AND l_ship > '1995-03-15' GROUP BY l_order, o_date ORDER BY revenue DESC, o_date LIMIT 10; -- path: feed
SELECT o_priority, count(*) FROM orders WHERE o_date >= '1994-07-01' AND o_date < '1995-10-01' AND EXISTS (SELECT * FROM item WHERE l_order = o_key AND l_commit < l_ship) GROUP BY o_priority ORDER BY o_priority; -- path: feed
SELECT n_name, sum(l_price*(1-l_discount)) AS revenue FROM buyer, orders, item, supplier, nation, region WHERE b_key = o_buyer AND l_order = o_key AND l_supplier = s_key AND b_nation = s_nation AND s_nation = n_key AND n_region = r_key AND r_name = 'ASIA' AND o_date >= '1994-01-01' AND o_date < '1996-01-01' GROUP BY n_name ORDER BY revenue DESC; -- path: direct
SELECT sum(l_price*l_discount) FROM item WHERE l_ship >= '1994-01-01' AND l_ship < '1995-01-01' AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24; -- path: direct
SELECT a, b, y, sum(volume) FROM (SELECT n1.n_name AS a, n2.n_name AS b, strftime('%Y', l_ship) AS y, l_price*(1-l_discount) AS volume FROM supplier, item, orders, buyer, nation n1, nation n2 WHERE s_key = l_supplier AND o_key = l_order AND b_key = o_buyer AND s_nation = n1.n_key AND b_nation = n2.n_key AND (n1.n_name = 'Nation 2' OR n2.n_name = 'Nation 2')) GROUP BY a, b, y ORDER BY a, b, y; -- path: direct
SELECT nation, y, sum(amount) FROM (SELECT n_name AS nation, strftime('%Y', o_date) AS y, l_price*(1-l_discount)-k_cost*l_quantity AS amount FROM part, supplier, item, stock, orders, nation WHERE s_key = l_supplier AND k_supplier = l_supplier AND k_part = l_part AND p_key = l_part AND o_key = l_order AND s_nation = n_key AND p_name LIKE '%green%') GROUP BY nation, y ORDER BY nation, y DESC; -- path: direct
SELECT b_key, b_name, sum(l_price*(1-l_discount)) AS revenue, b_balance, n_name FROM buyer, orders, item, nation WHERE b_key = o_buyer AND l_order = o_key AND o_date >= '1994-10-01' AND l_flag = 'A' AND b_nation = n_key GROUP BY b_key, b_name, b_balance, n_name ORDER BY revenue DESC LIMIT 20; -- path: direct, 3.37.1 3.40.1 3.43.2 3.46.1: direct/native
SELECT k_part, sum(k_cost*k_quantity) AS value FROM stock, supplier, nation WHERE k_supplier = s_key AND s_nation = n_key AND n_name = 'Nation 2' GROUP BY k_part HAVING value > (SELECT sum(k_cost*k_quantity)*0.01 FROM stock, supplier, nation WHERE k_supplier = s_key AND s_nation = n_key AND n_name = 'Nation 2') ORDER BY value DESC; -- path: direct+direct/feed+native
SELECT l_mode, sum(CASE WHEN o_priority = '1-priority' THEN 1 ELSE 0 END) FROM orders, item WHERE o_key = l_order AND l_mode IN ('MAIL', 'SHIP') AND l_commit < l_ship GROUP BY l_mode ORDER BY l_mode; -- path: direct
SELECT n, count(*) AS buyers FROM (SELECT b_key, count(o_key) AS n FROM buyer LEFT JOIN orders ON b_key = o_buyer AND o_priority NOT LIKE '5%' GROUP BY b_key) GROUP BY n ORDER BY buyers DESC, n DESC; -- path: direct+feed/native+feed
SELECT 100.0*sum(CASE WHEN p_type LIKE 'PROMO%' THEN l_price ELSE 0 END)/sum(l_price) FROM item, part WHERE l_part = p_key AND l_ship >= '1995-09-01'; -- path: direct
WITH revenue AS (SELECT l_supplier AS s, sum(l_price*(1-l_discount)) AS total FROM item WHERE l_ship >= '1995-01-01' GROUP BY l_supplier) SELECT s_key, s_name, total FROM supplier, revenue WHERE s_key = s AND total = (SELECT max(total) FROM revenue) ORDER BY s_key; -- path: direct+feed
SELECT p_brand, p_type, p_size, count(DISTINCT k_supplier) AS n FROM stock, part WHERE p_key = k_part AND p_brand <> 'Brand 4' AND p_size IN (1, 3, 5) AND k_supplier NOT IN (SELECT s_key FROM supplier WHERE s_name LIKE '%1') GROUP BY 1, 2, 3 ORDER BY n DESC, 1, 2, 3; -- path: direct
SELECT sum(l_price)/7.0 FROM item, part WHERE p_key = l_part AND p_brand = 'Brand 2' AND l_quantity < (SELECT 0.5*avg(l_quantity) FROM item WHERE l_part = p_key); -- path: direct
SELECT b_name, o_key, o_date, o_total, sum(l_quantity) FROM buyer, orders, item WHERE o_key IN (SELECT l_order FROM item GROUP BY l_order HAVING sum(l_quantity) > 120) AND b_key = o_buyer AND o_key = l_order GROUP BY b_name, o_key, o_date, o_total ORDER BY o_total DESC, o_date LIMIT 100; -- path: direct+direct/feed+native
SELECT s_name, count(*) AS waiting FROM supplier, item l1, orders WHERE s_key = l1.l_supplier AND o_key = l1.l_order AND o_status = 'F' AND l1.l_ship > l1.l_commit AND EXISTS (SELECT * FROM item l2 WHERE l2.l_order = l1.l_order AND l2.l_supplier <> l1.l_supplier) GROUP BY s_name ORDER BY waiting DESC, s_name; -- path: feed
SELECT code, count(*), sum(b_balance) FROM (SELECT substr(b_phone, 1, 2) AS code, b_balance FROM buyer WHERE b_balance > (SELECT avg(b_balance) FROM buyer WHERE b_balance > 0) AND NOT EXISTS (SELECT * FROM orders WHERE o_buyer = b_key)) GROUP BY code ORDER BY code; -- path: direct+direct
SELECT o_date, sum(o_total) FROM orders GROUP BY o_date ORDER BY o_date DESC; -- path: direct, 3.37.1 3.40.1: direct/native
SELECT o_buyer, sum(o_total) FROM orders WHERE o_date BETWEEN '1995-01-01' AND '1995-06-30' GROUP BY o_buyer; -- path: direct/native, 3.37.1 3.40.1 3.43.2 3.46.1: direct
SELECT l_part, avg(l_price) FROM item GROUP BY l_part; -- path: direct, 3.37.1 3.40.1: direct/native
SELECT k_supplier, sum(k_cost*k_quantity) FROM stock GROUP BY k_supplier; -- path: direct
