SELECT bidder, window_start, window_end, COUNT(*), SUM(price), MAX(price)
FROM TABLE(HOP(TABLE bids, DESCRIPTOR(event_time), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
GROUP BY bidder, window_start, window_end
