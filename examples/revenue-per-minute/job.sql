-- The paid orders of each shop and minute, and a running total for each shop, from one reading of the topic.
SET 'pipeline.name' = 'revenue-per-minute';

CREATE TABLE orders (
  shop STRING,
  customer STRING,
  amount DECIMAL(10, 2),
  status STRING,
  placed TIMESTAMP(3),
  WATERMARK FOR placed AS placed - INTERVAL '10' SECOND
) WITH (
  'connector' = 'kafka',
  'topic' = 'orders',
  'properties.bootstrap.servers' = '${BROKERS:-localhost:9092}',
  'scan.startup.mode' = 'earliest-offset',
  'format' = 'json'
);

CREATE TABLE revenue (
  shop STRING,
  minute_start TIMESTAMP(3),
  buyers BIGINT,
  total DECIMAL(38, 2)
) WITH (
  'connector' = 'kafka',
  'topic' = 'revenue',
  'properties.bootstrap.servers' = '${BROKERS:-localhost:9092}',
  'format' = 'json'
);

CREATE TABLE shop_totals (
  shop STRING,
  total DECIMAL(38, 2),
  PRIMARY KEY (shop) NOT ENFORCED
) WITH (
  'connector' = 'upsert-kafka',
  'topic' = 'shop-totals',
  'properties.bootstrap.servers' = '${BROKERS:-localhost:9092}',
  'key.format' = 'json',
  'value.format' = 'json'
);

CREATE VIEW paid AS SELECT * FROM orders WHERE status = 'paid';

EXECUTE STATEMENT SET
BEGIN
  INSERT INTO revenue
  SELECT shop, window_start, COUNT(DISTINCT customer), SUM(amount)
  FROM TABLE(TUMBLE(TABLE paid, DESCRIPTOR(placed), INTERVAL '1' MINUTE))
  GROUP BY shop, window_start, window_end;

  INSERT INTO shop_totals
  SELECT shop, SUM(amount) FROM paid GROUP BY shop;
END;
