SELECT bidder, window_start, window_end, COUNT(*), SUM(price), MAX(price)
FROM TABLE(SESSION(TABLE bids PARTITION BY bidder, DESCRIPTOR(event_time), INTERVAL '10' SECOND))
GROUP BY bidder, window_start, window_end
