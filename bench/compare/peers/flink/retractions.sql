SELECT auction, COUNT(*), LAST_VALUE(price), MIN(price), SUM(price) FROM bids GROUP BY auction
