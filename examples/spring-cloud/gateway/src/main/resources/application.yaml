server:
  address: 127.0.0.1
  port: 8000
spring:
  application:
    name: gateway
  cloud:
    nacos:
      server-addr: 127.0.0.1:8848
      discovery:
        # Register the address that the server listens on, not the machine's first.
        ip: ${server.address}
    gateway.server.webflux.routes:
      - {id: greeter, uri: "lb://greeter", predicates: [Path=/greeting]}
      - {id: caller, uri: "lb://caller", predicates: [Path=/call]}
