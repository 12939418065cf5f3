SELECT auction, price, COUNT(*) FROM bids GROUP BY auction, price
