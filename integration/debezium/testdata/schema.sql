CREATE EXTENSION hstore;

CREATE TABLE orders (
  id       bigint PRIMARY KEY,
  status   text NOT NULL,
  quantity integer NOT NULL,
  amount   numeric(12,2),
  rate     numeric,
  placed   timestamp(3) NOT NULL,
  scanned  timestamp,
  paid     timestamptz,
  due      date,
  notes    text,
  receipt  bytea,
  details  jsonb,
  tags     text[],
  counts   integer[],
  parts    uuid[],
  images   bytea[],
  labels   hstore
);

-- Without compression, a value of a few kilobytes is TOASTed however dull it is.
ALTER TABLE orders
  ALTER notes SET STORAGE EXTERNAL, ALTER receipt SET STORAGE EXTERNAL, ALTER details SET STORAGE EXTERNAL,
  ALTER tags SET STORAGE EXTERNAL, ALTER counts SET STORAGE EXTERNAL, ALTER parts SET STORAGE EXTERNAL,
  ALTER images SET STORAGE EXTERNAL, ALTER labels SET STORAGE EXTERNAL;

CREATE PROCEDURE place(id bigint, status text, n integer) LANGUAGE sql AS $$
  INSERT INTO orders (id, status, quantity, amount, rate, placed, scanned, paid, due)
  SELECT id, status, n % 9, nullif(n % 7, 0) * (n - 300) / 7.0, round(n / 7.0, n % 5),
    t, t + n * interval '1 millisecond', CASE WHEN n % 3 > 0 THEN t AT TIME ZONE 'Asia/Kolkata' END, t::date - 50 * n
  FROM (SELECT timestamp '2024-03-01' + n * interval '61.25 seconds' AS t) AS placed
$$;

CREATE PROCEDURE enlarge(target bigint, n integer) LANGUAGE sql AS $$
  UPDATE orders SET
    notes = repeat('é"', 1000 + n),
    receipt = repeat('r', 3000 + n)::bytea,
    details = jsonb_build_object('text', repeat('d', 3000 + n)),
    tags = array_fill('tag'::text, ARRAY[500 + n]),
    counts = array_fill(n, ARRAY[800]),
    parts = array_fill(md5(n::text)::uuid, ARRAY[200]),
    images = ARRAY[repeat('i', 3000 + n)::bytea],
    labels = hstore('label', repeat('l', 3000 + n))
  WHERE id = target
$$;

-- What pipeline.yaml computes, with times spelled as a sink spells them.
CREATE FUNCTION iso(t timestamp) RETURNS text LANGUAGE sql RETURN to_char(t, 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"');

CREATE VIEW totals AS
SELECT status, count(*) AS orders, sum(id) AS ids, sum(quantity) AS items,
  sum(amount) AS revenue, sum(rate)::numeric(38,4) AS rates,
  iso(min(placed)) AS first_placed, iso(max(scanned)) AS last_scanned,
  iso(max(paid) AT TIME ZONE 'UTC') AS last_paid, iso(min(due)) AS first_due,
  sum(length(notes)) AS note_length, count(DISTINCT receipt) AS receipts, count(DISTINCT details) AS documents,
  count(DISTINCT tags) AS tag_lists, count(DISTINCT counts) AS count_lists, count(DISTINCT parts) AS part_lists,
  count(DISTINCT images) AS image_lists, count(DISTINCT labels) AS label_sets
FROM orders GROUP BY status;
