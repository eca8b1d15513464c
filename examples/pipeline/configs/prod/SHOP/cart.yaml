cart:
  limit: 50
  database: prod-db:3306
