# The shop's settings
server:
  port: 8080
  on: 1
  404: missing
defaults: &pool
  size: 10   # for each node
  idle: "30 s"
spring:
  datasource:
    <<: *pool
    url: jdbc:mysql://db:3306/shop?useSSL=false&zone=UTC
    password: '${DB_PASSWORD:it''s}'
routes:
  - id: cart
    paths: [/cart/**, "/c\u00e9", {strip: 1}]
  - id: 订单
    open: yes
banner: |
  Hello,
    ${shop.name}
note: >-
  one
  two
long: goes on
  in this line
---
shop.limit: 10
