CREATE TABLE customers (id integer, name text);
CREATE TABLE invoices (customer integer, number text, cents integer);
CREATE TABLE tickets (customer integer);
INSERT INTO customers VALUES (7, 'Example Ltd');
INSERT INTO invoices VALUES (7, 'INV-1', 4000), (7, 'INV-2', 1250), (7, 'INV-3', 990);
INSERT INTO tickets VALUES (7), (7);
