server:
  address: 127.0.0.1
  port: 8080
spring:
  application:
    name: caller
  cloud:
    nacos:
      server-addr: 127.0.0.1:8848
      discovery:
        # Register the address that the server listens on, not the machine's first.
        ip: ${server.address}
