cart:
  limit: 100
  database: test-db:3306
