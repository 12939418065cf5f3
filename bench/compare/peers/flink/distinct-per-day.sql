SELECT `day`,
  COUNT(*),
  COUNT(*) FILTER (WHERE low),
  COUNT(*) FILTER (WHERE middle),
  COUNT(*) FILTER (WHERE high),
  COUNT(DISTINCT bidder),
  COUNT(DISTINCT bidder) FILTER (WHERE low),
  COUNT(DISTINCT bidder) FILTER (WHERE middle),
  COUNT(DISTINCT bidder) FILTER (WHERE high),
  COUNT(DISTINCT auction),
  COUNT(DISTINCT auction) FILTER (WHERE low),
  COUNT(DISTINCT auction) FILTER (WHERE middle),
  COUNT(DISTINCT auction) FILTER (WHERE high)
FROM (
  SELECT auction, bidder, ts / 86400000 * 86400000 AS `day`,
    price < 10000 AS low, price >= 10000 AND price < 1000000 AS middle, price >= 1000000 AS high
  FROM bids)
GROUP BY `day`
