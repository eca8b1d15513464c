<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.github.rollcall-registry</groupId>
    <artifactId>rollcall-parent</artifactId>
    <version>1.0.0</version>
  </parent>

  <artifactId>rollcall-client</artifactId>
  <description>Validated configs, reports and a drain at shutdown, on top of the Nacos SDK.</description>

  <dependencies>
    <dependency>
      <groupId>org.apache.dubbo</groupId>
      <artifactId>dubbo</artifactId>
      <version>3.3.6</version>
      <scope>provided</scope>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
