SELECT auction, COUNT(*), SUM(price) FROM bids GROUP BY auction
